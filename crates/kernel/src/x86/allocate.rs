//! Register allocation, in one pass that also emits the code. When registers run out, the value whose next use is
//! furthest away gives way.

use iced_x86::IcedError;
use rustc_hash::FxHashMap;

use super::assembler::{Address, Assembler, Operand};
use super::machine::{Area, Machine};
use super::schedule::Order;
use super::select::{Code, Exit, Op};
use crate::tape::{Primitive, Shape, Source};

type Result<T = ()> = std::result::Result<T, IcedError>;

/// A function, and the memory that it needs beside a call's.
pub(super) struct Output {
    pub bytes: Vec<u8>,
    pub literals: Vec<u64>,
    pub spill_bytes: usize,
}

#[derive(Clone, Copy)]
enum Action {
    Compute(usize),
    Store(usize, Address),
    StartLoop,
    EndLoop,
}

/// A value in memory that is needed again within this many instructions is worth a register.
const SOON: usize = 12;

pub(super) fn generate(code: &Code, order: &Order, shape: Shape, machine: Machine) -> Result<Output> {
    let mut literals = Vec::new();
    let homes = code.instructions.iter().map(|instruction| match instruction.op {
        Op::Read(source, copy) => Some(address(source, copy, machine, &mut literals)),
        _ => None,
    });
    let mut allocator = Allocator {
        code,
        machine,
        assembler: Assembler::new(machine)?,
        home: homes.collect(),
        register_of: vec![None; code.instructions.len()],
        holder: vec![None; machine.registers()],
        uses: vec![Vec::new(); code.instructions.len()],
        wanted_in: FxHashMap::default(),
        free_spills: Vec::new(),
        spill_bytes: 0,
        position: 0,
        in_loop: false,
    };
    allocator.run(order, shape)?;
    Ok(Output { bytes: allocator.assembler.finish()?, literals, spill_bytes: allocator.spill_bytes })
}

fn row_address(area: Area, row: u32, copy: u8, machine: Machine) -> Address {
    Address {
        area,
        offset: row as usize * machine.row_bytes() + usize::from(copy) * machine.vector_bytes(),
        broadcast: false,
    }
}

fn address(source: Source, copy: u8, machine: Machine, literals: &mut Vec<u64>) -> Address {
    let (area, index) = match source {
        Source::Literal(bits) => {
            literals.push(bits);
            (Area::Literals, literals.len() as u32 - 1)
        }
        Source::Constant(index) => (Area::Constants, index),
        Source::PerStep(index) => (Area::PerStep, index),
        Source::Column(index) => (Area::Columns, index),
        Source::State(index) => (Area::States, index),
        Source::Stream(index) => (Area::Stream, index),
    };
    if source.is_shared() {
        Address { area, offset: index as usize * machine.precision.bytes(), broadcast: true }
    } else {
        row_address(area, index, copy, machine)
    }
}

/// A state that stays in a register from one iteration to the next.
#[derive(Clone, Copy)]
struct Carried {
    /// The value that reads it, if any does.
    current: Option<usize>,
    next: usize,
    address: Address,
}

/// What the function does, in order.
struct Agenda {
    actions: Vec<Action>,
    /// State `k` of these has register `k`.
    carried: Vec<Carried>,
}

/// A copy from one register to another.
#[derive(Clone, Copy)]
struct Move {
    to: usize,
    from: usize,
}

struct Allocator<'a> {
    code: &'a Code,
    machine: Machine,
    assembler: Assembler,
    /// Where in memory each value can be found, if anywhere.
    home: Vec<Option<Address>>,
    register_of: Vec<Option<usize>>,
    /// The value in each register.
    holder: Vec<Option<usize>>,
    /// The positions at which each value is still to be used, last first.
    uses: Vec<Vec<u32>>,
    /// The register in which a value must be at the end of the loop.
    wanted_in: FxHashMap<usize, usize>,
    free_spills: Vec<Address>,
    spill_bytes: usize,
    /// Of the current action.
    position: usize,
    in_loop: bool,
}

impl Allocator<'_> {
    fn run(&mut self, order: &Order, shape: Shape) -> Result {
        let Agenda { actions, carried } = self.plan(order);
        for (position, action) in actions.iter().enumerate().rev() {
            let mut used = |value: usize| self.uses[value].push(position as u32);
            match *action {
                Action::Compute(value) => self.code.instructions[value].operands().iter().copied().for_each(used),
                Action::Store(value, _) => used(value),
                Action::StartLoop => {}
                Action::EndLoop => carried.iter().for_each(|state| used(state.next)),
            }
        }
        self.wanted_in.extend(carried.iter().enumerate().map(|(register, state)| (state.next, register)));
        for (position, action) in actions.into_iter().enumerate() {
            self.position = position;
            match action {
                Action::Compute(value) => self.compute(value)?,
                Action::Store(value, address) => {
                    let register = self.in_register(value, &[value])?;
                    self.assembler.store(address, register)?;
                    self.consume(&[value]);
                }
                Action::StartLoop => self.start_loop(&carried)?,
                Action::EndLoop => self.end_loop(&carried, shape)?,
            }
        }
        Ok(())
    }

    /// A few states live in registers. If there are many, each is stored as soon as its old value is not needed.
    fn plan(&self, order: &Order) -> Agenda {
        let code = self.code;
        // Both count the instructions of the body that have run by then.
        let mut defined = vec![0; code.instructions.len()];
        let mut last_used = vec![0; code.instructions.len()];
        // Each action of the body, after so many instructions.
        let mut body = Vec::with_capacity(order.body.len());
        for (position, &value) in order.body.iter().enumerate() {
            defined[value] = position + 1;
            for &operand in code.instructions[value].operands() {
                last_used[operand] = position + 1;
            }
            body.push((position + 1, Action::Compute(value)));
        }
        let mut carried = Vec::new();
        for &Exit { value, row, copy } in &code.next_states {
            let current = code.read(Source::State(row), copy);
            let address = row_address(Area::States, row, copy, self.machine);
            if code.carries_states(self.machine) {
                carried.push(Carried { current, next: value, address });
            } else {
                let overwritable = current.map_or(0, |old| last_used[old]);
                body.push((defined[value].max(overwritable), Action::Store(value, address)));
            }
        }
        for &Exit { value, row, copy } in &code.outputs {
            body.push((defined[value], Action::Store(value, row_address(Area::Outputs, row, copy, self.machine))));
        }
        body.sort_by_key(|&(after, _)| after);

        let mut actions: Vec<_> = order.before_loop.iter().map(|&value| Action::Compute(value)).collect();
        actions.push(Action::StartLoop);
        actions.extend(body.into_iter().map(|(_, action)| action));
        actions.push(Action::EndLoop);
        Agenda { actions, carried }
    }

    fn start_loop(&mut self, carried: &[Carried]) -> Result {
        for register in 0..self.holder.len() {
            self.evict(register)?;
        }
        for (register, state) in carried.iter().enumerate() {
            self.assembler.load(register, state.address)?;
            if let Some(value) = state.current.filter(|&value| !self.uses[value].is_empty()) {
                self.home[value] = None;
                self.assign(value, register);
            }
        }
        self.in_loop = true;
        self.assembler.start_loop();
        Ok(())
    }

    /// Brings each next state into its register, and stores them after the last iteration.
    fn end_loop(&mut self, carried: &[Carried], shape: Shape) -> Result {
        let mut moves = Vec::new();
        for (to, state) in carried.iter().enumerate() {
            if let Some(from) = self.register_of[state.next].filter(|&from| from != to) {
                moves.push(Move { to, from });
            }
        }
        self.move_at_once(moves)?;
        for (register, state) in carried.iter().enumerate() {
            if self.register_of[state.next].is_none() {
                self.assembler.load(register, self.address(state.next))?;
            }
        }
        self.assembler.end_loop(shape)?;
        for (register, state) in carried.iter().enumerate() {
            self.assembler.store(state.address, register)?;
        }
        Ok(())
    }

    /// Overwrites no register before it is read, breaking cycles through the scratch register.
    fn move_at_once(&mut self, mut moves: Vec<Move>) -> Result {
        while let Some(&Move { to: blocked, .. }) = moves.first() {
            let is_needed = |register| moves.iter().any(|other| other.from == register);
            if let Some(index) = moves.iter().position(|each| !is_needed(each.to)) {
                let Move { to, from } = moves.swap_remove(index);
                self.assembler.copy(to, from)?;
                continue;
            }
            let scratch = self.machine.registers();
            self.assembler.copy(scratch, blocked)?;
            for each in moves.iter_mut().filter(|each| each.from == blocked) {
                each.from = scratch;
            }
        }
        Ok(())
    }

    fn compute(&mut self, value: usize) -> Result {
        let instruction = self.code.instructions[value];
        let op = instruction.op;
        let operands = instruction.operands();
        if matches!(op, Op::Logic(_) | Op::Same(Primitive::MulAdd { .. })) {
            return self.compute_in_place(value, op, operands);
        }
        let commutes = matches!(op, Op::Same(primitive) if primitive.commutes());
        // The other operations broadcast a width of their own, which need not be the lane's.
        let takes_memory = matches!(op, Op::Same(_)) && operands.len() == 2;
        let mut placed = [Operand::Register(0); 4];
        let mut ordered = operands.to_vec();
        if commutes && self.reads_from_memory(operands[0], operands) {
            ordered.reverse();
        }
        for (position, &operand) in ordered.iter().enumerate() {
            placed[position] = self.operand(operand, operands, takes_memory && position == 1)?;
        }
        // The result may take an operand's register, but a spill that makes room must not take its memory.
        let freed = self.release_registers(operands);
        let register = self.free_register(self.wanted_in.get(&value).copied(), &[])?;
        self.assembler.operation(op, register, &placed[..operands.len()])?;
        self.free_spills.extend(freed);
        self.assign(value, register);
        Ok(())
    }

    /// For the instructions that overwrite one of their three operands. Any of the three can take any place.
    fn compute_in_place(&mut self, value: usize, op: Op, operands: &[usize]) -> Result {
        let dies = |operand: usize| self.next_use_after_this(operand).is_none();
        let wanted = self.wanted_in.get(&value).copied();
        // Best to overwrite is a dying value in the wanted register, then in any; then a load, and last a copy.
        let cheapest = (0..3).min_by_key(|&k| match self.register_of[operands[k]] {
            Some(register) if dies(operands[k]) => usize::from(wanted != Some(register)),
            None => 2,
            Some(_) => 3,
        });
        let first = cheapest.unwrap_or(0);
        let mut order = [first, (first + 1) % 3, (first + 2) % 3];
        if self.reads_from_memory(operands[order[1]], operands) {
            order.swap(1, 2);
        }
        let second = self.in_register(operands[order[1]], operands)?;
        let third = self.operand(operands[order[2]], operands, true)?;
        let overwritten = operands[first];
        let register = match (self.register_of[overwritten], self.next_use_after_this(overwritten)) {
            (Some(register), None) => register,
            (source, _) => {
                let register = self.free_register(wanted, operands)?;
                match source {
                    Some(source) => self.assembler.copy(register, source)?,
                    None => self.assembler.load(register, self.address(overwritten))?,
                }
                register
            }
        };
        self.assembler.in_place(op, order, register, second, third)?;
        self.consume(operands);
        self.assign(value, register);
        Ok(())
    }

    fn next_use_after_this(&self, value: usize) -> Option<usize> {
        self.uses[value].iter().rev().map(|&position| position as usize).find(|&position| position > self.position)
    }

    /// Whether `value` is best left in memory by the instruction with these operands.
    fn reads_from_memory(&self, value: usize, operands: &[usize]) -> bool {
        self.register_of[value].is_none()
            && (self.machine.avx512 || !self.address(value).broadcast)
            && operands.iter().filter(|&&operand| operand == value).count() == 1
            && self.next_use_after_this(value).is_none_or(|next| next > self.position + SOON)
    }

    fn operand(&mut self, value: usize, operands: &[usize], memory_allowed: bool) -> Result<Operand> {
        if memory_allowed && self.reads_from_memory(value, operands) {
            return Ok(Operand::Memory(self.address(value)));
        }
        self.in_register(value, operands).map(Operand::Register)
    }

    fn address(&self, value: usize) -> Address {
        self.home[value].expect("a live value is in a register or in memory")
    }

    fn in_register(&mut self, value: usize, keep: &[usize]) -> Result<usize> {
        if let Some(register) = self.register_of[value] {
            return Ok(register);
        }
        let register = self.free_register(None, keep)?;
        self.assembler.load(register, self.address(value))?;
        self.assign(value, register);
        Ok(register)
    }

    /// A register that holds nothing, made so if need be by evicting a value other than those in `keep`.
    fn free_register(&mut self, wanted: Option<usize>, keep: &[usize]) -> Result<usize> {
        // The low registers come last, since the carried states want them back.
        let mut registers = wanted.into_iter().chain((0..self.holder.len()).rev());
        if let Some(register) = registers.find(|&register| self.holder[register].is_none()) {
            return Ok(register);
        }
        // A value that is already in memory needs no store, so it gives way sooner.
        let distance = |value: usize| {
            let ahead = self.next_use_after_this(value).map_or(0, |next| next - self.position);
            if self.home[value].is_some() { 4 * ahead } else { ahead }
        };
        let score = |&register: &usize| self.holder[register].filter(|value| !keep.contains(value)).map(distance);
        let register = (0..self.holder.len()).max_by_key(score).unwrap_or(0);
        self.evict(register)?;
        Ok(register)
    }

    fn evict(&mut self, register: usize) -> Result {
        let Some(value) = self.holder[register].take() else { return Ok(()) };
        self.register_of[value] = None;
        if self.home[value].is_none() {
            let address = self.free_spills.pop().unwrap_or_else(|| {
                let offset = self.spill_bytes;
                self.spill_bytes += self.machine.vector_bytes();
                Address { area: Area::Spills, offset, broadcast: false }
            });
            self.home[value] = Some(address);
            self.assembler.store(address, register)?;
        }
        Ok(())
    }

    fn assign(&mut self, value: usize, register: usize) {
        self.register_of[value] = Some(register);
        self.holder[register] = Some(value);
    }

    /// Records a use of each value, and frees those that have no more.
    fn consume(&mut self, values: &[usize]) {
        let freed = self.release_registers(values);
        self.free_spills.extend(freed);
    }

    /// The same, but hands back the spill slots that are no longer needed.
    fn release_registers(&mut self, values: &[usize]) -> Vec<Address> {
        let mut freed = Vec::new();
        for &value in values {
            self.uses[value].pop();
            if !self.uses[value].is_empty() {
                continue;
            }
            if let Some(register) = self.register_of[value].take() {
                self.holder[register] = None;
            }
            // What was computed before the loop is needed again in the next iteration.
            if self.code.varies[value] || !self.in_loop {
                freed.extend(self.home[value].filter(|home| home.area == Area::Spills));
            }
        }
        freed
    }
}
