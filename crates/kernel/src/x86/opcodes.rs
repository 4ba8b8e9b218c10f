//! The opcode of each operation.

use iced_x86::Code::{self, *};

use super::select::Op;
use crate::tape::Primitive;

/// One operation as AVX-512 f64, AVX-512 f32, AVX2 f64 and AVX2 f32.
pub(super) type Forms = [Code; 4];

pub(super) const LOAD: Forms =
    [EVEX_Vmovups_zmm_k1z_zmmm512, EVEX_Vmovups_zmm_k1z_zmmm512, VEX_Vmovups_ymm_ymmm256, VEX_Vmovups_ymm_ymmm256];
pub(super) const STORE: Forms =
    [EVEX_Vmovups_zmmm512_k1z_zmm, EVEX_Vmovups_zmmm512_k1z_zmm, VEX_Vmovups_ymmm256_ymm, VEX_Vmovups_ymmm256_ymm];
pub(super) const BROADCAST: Forms = [
    EVEX_Vbroadcastsd_zmm_k1z_xmmm64,
    EVEX_Vbroadcastss_zmm_k1z_xmmm32,
    VEX_Vbroadcastsd_ymm_m64,
    VEX_Vbroadcastss_ymm_m32,
];
pub(super) const COMPARE: Forms = [
    EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae,
    EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae,
    VEX_Vcmppd_ymm_ymm_ymmm256_imm8,
    VEX_Vcmpps_ymm_ymm_ymmm256_imm8,
];

/// The three encodings of one fused multiply-add. Their digits name the places of the two factors and the addend.
struct MulAddForms {
    order_132: Forms,
    order_213: Forms,
    order_231: Forms,
}

const MUL_ADD: MulAddForms = MulAddForms {
    order_132: [
        EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmadd132pd_ymm_ymm_ymmm256,
        VEX_Vfmadd132ps_ymm_ymm_ymmm256,
    ],
    order_213: [
        EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmadd213pd_ymm_ymm_ymmm256,
        VEX_Vfmadd213ps_ymm_ymm_ymmm256,
    ],
    order_231: [
        EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmadd231pd_ymm_ymm_ymmm256,
        VEX_Vfmadd231ps_ymm_ymm_ymmm256,
    ],
};

const MUL_SUB: MulAddForms = MulAddForms {
    order_132: [
        EVEX_Vfmsub132pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfmsub132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmsub132pd_ymm_ymm_ymmm256,
        VEX_Vfmsub132ps_ymm_ymm_ymmm256,
    ],
    order_213: [
        EVEX_Vfmsub213pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmsub213pd_ymm_ymm_ymmm256,
        VEX_Vfmsub213ps_ymm_ymm_ymmm256,
    ],
    order_231: [
        EVEX_Vfmsub231pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfmsub231pd_ymm_ymm_ymmm256,
        VEX_Vfmsub231ps_ymm_ymm_ymmm256,
    ],
};

const NEGATED_MUL_ADD: MulAddForms = MulAddForms {
    order_132: [
        EVEX_Vfnmadd132pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfnmadd132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmadd132pd_ymm_ymm_ymmm256,
        VEX_Vfnmadd132ps_ymm_ymm_ymmm256,
    ],
    order_213: [
        EVEX_Vfnmadd213pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmadd213pd_ymm_ymm_ymmm256,
        VEX_Vfnmadd213ps_ymm_ymm_ymmm256,
    ],
    order_231: [
        EVEX_Vfnmadd231pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
        VEX_Vfnmadd231ps_ymm_ymm_ymmm256,
    ],
};

const NEGATED_MUL_SUB: MulAddForms = MulAddForms {
    order_132: [
        EVEX_Vfnmsub132pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfnmsub132ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmsub132pd_ymm_ymm_ymmm256,
        VEX_Vfnmsub132ps_ymm_ymm_ymmm256,
    ],
    order_213: [
        EVEX_Vfnmsub213pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfnmsub213ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmsub213pd_ymm_ymm_ymmm256,
        VEX_Vfnmsub213ps_ymm_ymm_ymmm256,
    ],
    order_231: [
        EVEX_Vfnmsub231pd_zmm_k1z_zmm_zmmm512b64_er,
        EVEX_Vfnmsub231ps_zmm_k1z_zmm_zmmm512b32_er,
        VEX_Vfnmsub231pd_ymm_ymm_ymmm256,
        VEX_Vfnmsub231ps_ymm_ymm_ymmm256,
    ],
};

/// Place `k` holds operand `order[k]`, and operand 2 is the addend.
pub(super) fn mul_add(negate_product: bool, negate_addend: bool, order: [usize; 3]) -> Forms {
    let forms = match (negate_product, negate_addend) {
        (false, false) => MUL_ADD,
        (false, true) => MUL_SUB,
        (true, false) => NEGATED_MUL_ADD,
        (true, true) => NEGATED_MUL_SUB,
    };
    match order {
        [_, 2, _] => forms.order_132,
        [_, _, 2] => forms.order_213,
        _ => forms.order_231,
    }
}

/// `INVALID` where an operation is never selected, or is encoded in another way.
pub(super) fn of(op: Op) -> Forms {
    match op {
        Op::Same(Primitive::Add) => [
            EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er,
            EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er,
            VEX_Vaddpd_ymm_ymm_ymmm256,
            VEX_Vaddps_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Sub) => [
            EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er,
            EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er,
            VEX_Vsubpd_ymm_ymm_ymmm256,
            VEX_Vsubps_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Mul) => [
            EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er,
            EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er,
            VEX_Vmulpd_ymm_ymm_ymmm256,
            VEX_Vmulps_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Div) => [
            EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er,
            EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er,
            VEX_Vdivpd_ymm_ymm_ymmm256,
            VEX_Vdivps_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Sqrt) => [
            EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er,
            EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er,
            VEX_Vsqrtpd_ymm_ymmm256,
            VEX_Vsqrtps_ymm_ymmm256,
        ],
        Op::Same(Primitive::Min) => [
            EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae,
            EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae,
            VEX_Vminpd_ymm_ymm_ymmm256,
            VEX_Vminps_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Max) => [
            EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae,
            EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae,
            VEX_Vmaxpd_ymm_ymm_ymmm256,
            VEX_Vmaxps_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Floor) => [
            EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
            EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae,
            VEX_Vroundpd_ymm_ymmm256_imm8,
            VEX_Vroundps_ymm_ymmm256_imm8,
        ],
        Op::Same(Primitive::Scale) => {
            [EVEX_Vscalefpd_zmm_k1z_zmm_zmmm512b64_er, EVEX_Vscalefps_zmm_k1z_zmm_zmmm512b32_er, INVALID, INVALID]
        }
        Op::Same(Primitive::Exponent) => {
            [EVEX_Vgetexppd_zmm_k1z_zmmm512b64_sae, EVEX_Vgetexpps_zmm_k1z_zmmm512b32_sae, INVALID, INVALID]
        }
        Op::Same(Primitive::Choose(_)) => [
            EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32,
            VEX_Vblendvpd_ymm_ymm_ymmm256_ymm,
            VEX_Vblendvps_ymm_ymm_ymmm256_ymm,
        ],
        Op::Same(Primitive::And) => [
            EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32,
            VEX_Vpand_ymm_ymm_ymmm256,
            VEX_Vpand_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Or) => [
            EVEX_Vporq_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vpord_zmm_k1z_zmm_zmmm512b32,
            VEX_Vpor_ymm_ymm_ymmm256,
            VEX_Vpor_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::Xor) => [
            EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32,
            VEX_Vpxor_ymm_ymm_ymmm256,
            VEX_Vpxor_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::IntAdd) => [
            EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32,
            VEX_Vpaddq_ymm_ymm_ymmm256,
            VEX_Vpaddd_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::IntSub) => [
            EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32,
            VEX_Vpsubq_ymm_ymm_ymmm256,
            VEX_Vpsubd_ymm_ymm_ymmm256,
        ],
        Op::Same(Primitive::ShiftLeft(_)) => [
            EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8,
            EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8,
            VEX_Vpsllq_ymm_ymm_imm8,
            VEX_Vpslld_ymm_ymm_imm8,
        ],
        Op::Same(Primitive::ShiftRight(_)) => [
            EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8,
            EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8,
            VEX_Vpsrlq_ymm_ymm_imm8,
            VEX_Vpsrld_ymm_ymm_imm8,
        ],
        Op::Logic(_) => {
            [EVEX_Vpternlogq_zmm_k1z_zmm_zmmm512b64_imm8, EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, INVALID, INVALID]
        }
        Op::MulEven => [
            EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64,
            EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64,
            VEX_Vpmuludq_ymm_ymm_ymmm256,
            VEX_Vpmuludq_ymm_ymm_ymmm256,
        ],
        Op::OddDown => [
            EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8,
            EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8,
            VEX_Vpsrlq_ymm_ymm_imm8,
            VEX_Vpsrlq_ymm_ymm_imm8,
        ],
        Op::GatherEven => [
            EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8,
            EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8,
            VEX_Vshufps_ymm_ymm_ymmm256_imm8,
            VEX_Vshufps_ymm_ymm_ymmm256_imm8,
        ],
        Op::SwapMiddle => [
            EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8,
            EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8,
            VEX_Vpshufd_ymm_ymmm256_imm8,
            VEX_Vpshufd_ymm_ymmm256_imm8,
        ],
        Op::Read(..)
        | Op::Same(Primitive::Read(_) | Primitive::MulAdd { .. } | Primitive::MulLow | Primitive::MulHigh) => {
            [INVALID; 4]
        }
    }
}
