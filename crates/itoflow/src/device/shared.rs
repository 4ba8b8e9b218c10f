//! Memory that the host and a kernel both read.

/// Declares a struct of 64-bit words, with its declaration in C.
macro_rules! shared_struct {
    ($(#[$doc:meta])* $visibility:vis $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $visibility struct $name { $($(#[$field_doc])* pub $field: u64,)* }

        impl $name {
            pub const IN_C: &str = concat!("struct ", stringify!($name), " {", $(" u64 ", stringify!($field), ";",)* " };\n");
        }
    };
}

pub(crate) use shared_struct;
