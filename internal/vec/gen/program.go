package main

import (
	"fmt"
	"slices"
	"strconv"
)

// A target is a kind of machine.
type target struct {
	name      string
	width     int // Lanes in a register.
	registers int
	blockRows int      // Rows of a matrix product that are computed together.
	layouts   []layout // Best first.
}

// A layout is a way to spend registers.
type layout struct {
	unroll  int
	cramped bool // Leave in memory whatever can be read again.
}

var (
	upToFour = []layout{{4, false}, {4, true}, {2, false}, {2, true}, {1, false}, {1, true}}

	avx512   = &target{"AVX512", 8, 32, 4, upToFour}
	avx2     = &target{"AVX2", 4, 16, 2, upToFour}
	neon     = &target{"NEON", 2, 32, 4, []layout{{8, false}, {4, false}, {4, true}, {2, false}, {2, true}}} // It moves registers in pairs.
	portable = &target{"Portable", 1, 15, 2, upToFour}

	amd64 = []*target{avx512, avx2}
)

// A backend writes the steps of a program for one target. Vector registers go
// by number. An integer is a variable, a parameter or a literal, as text.
type backend interface {
	point(cursor, parameter string)
	// pointAtRow starts a cursor at the row of its strip whose number is the int32 at an address.
	pointAtRow(cursor, number address)
	set(variable, integer string)
	increase(variable, integer string)
	// open starts a loop that runs while it can take step from counter.
	open(counter string, step int)
	close(counter string, step int)

	constant(dst int, values []float64)
	load(dst int, from address)
	store(to address, src int)
	apply(dst int, op *operation, args []int, spare int)
}

// A value is a computed node. It takes one register if it is the same in every
// lane, and otherwise one for each of the program's unrolled parts.
type value struct {
	wide      bool
	lastUse   int
	registers []int
}

// A step is emitted once for each part of its result or, if it has none, once.
type step struct {
	result     *value
	args       []*value
	reusable   []*value // The arguments that the result may overwrite.
	needsSpare bool
	spare      int // A register to work in.
	emit       func(b backend, part, spare int)
}

func (v *value) register(part int) int { return v.registers[part%len(v.registers)] }

// A program is a kernel laid out for one target. Each operation is repeated on
// several registers in turn, which hides its latency.
type program struct {
	layout
	target *target
	steps  []step
	values map[*node]*value
	kept   map[string]*value // Fixed nodes that are loaded once, before any loop.
	fixed  []*node           // Those that are loaded where they are used.
	names  int
}

// compile unrolls the kernel as far as the target's registers allow. On NEON, which
// takes no operand from memory, those that are left over keep constants.
func compile(k kernel, t *target, b backend) {
	for _, l := range t.layouts {
		p := layOut(k, t, l, nil)
		if !p.allocate() {
			continue
		}
		for fixed := p.fixed; t == neon && len(fixed) > 0; fixed = fixed[:len(fixed)-1] {
			if keeping := layOut(k, t, l, fixed); keeping.allocate() {
				p = keeping
				break
			}
		}
		p.emit(b)
		return
	}
	panic(k.name + " needs more registers than " + t.name + " has")
}

func layOut(k kernel, t *target, l layout, keep []*node) *program {
	p := &program{layout: l, target: t, values: map[*node]*value{}, kept: map[string]*value{}}
	for _, n := range keep {
		p.kept[n.fixed()] = p.evaluate(n)
	}
	k.body(p)
	for _, v := range p.kept {
		v.lastUse = len(p.steps)
	}
	return p
}

func (p *program) emit(b backend) {
	for _, s := range p.steps {
		for part := range p.parts(s.result) {
			s.emit(b, part, s.spare)
		}
	}
}

func (p *program) parts(v *value) int {
	if v != nil && v.wide {
		return p.unroll
	}
	return 1
}

// allocate gives each value its registers, and a spare one to a step that
// needs it. A result takes over those of an argument that it outlives.
func (p *program) allocate() bool {
	busyUntil := slices.Repeat([]int{-1}, p.target.registers)
	take := func(now int) int {
		r := slices.IndexFunc(busyUntil, func(until int) bool { return until < now })
		if r >= 0 {
			busyUntil[r] = now
		}
		return r
	}
	for now, s := range p.steps {
		if v := s.result; v != nil && v.registers == nil {
			if i := slices.IndexFunc(s.reusable, func(a *value) bool { return a.lastUse == now && a.wide == v.wide }); i >= 0 {
				v.registers = s.reusable[i].registers
			}
			for len(v.registers) < p.parts(v) {
				v.registers = append(v.registers, take(now))
			}
			for _, r := range v.registers {
				if r < 0 {
					return false
				}
				busyUntil[r] = v.lastUse
			}
		}
		if s.needsSpare {
			if p.steps[now].spare = take(now); p.steps[now].spare < 0 {
				return false
			}
		}
	}
	return true
}

func (p *program) add(s step) {
	for _, a := range s.args {
		a.lastUse = len(p.steps)
	}
	p.steps = append(p.steps, s)
}

func (p *program) control(emit func(b backend)) {
	p.add(step{emit: func(b backend, _, _ int) { emit(b) }})
}

func read(at address, lanes bool) *node {
	at.lanes = lanes
	return &node{source: &at}
}

func (p *program) part(at address, part int) address {
	if at.lanes {
		at.offset += 8 * p.target.width * part
	}
	return at
}

// evaluate computes n unless it has been already. Only a variable may be
// computed outside a loop and used within it.
func (p *program) evaluate(n *node) *value {
	if name := n.fixed(); p.kept[name] != nil {
		return p.kept[name]
	} else if name != "" {
		p.fixed = append(p.fixed, n)
	}
	if p.values[n] == nil || p.cramped && n.source != nil {
		p.values[n] = p.compute(&value{}, n)
	}
	return p.values[n]
}

func (p *program) compute(v *value, n *node) *value {
	if n.avx512 != nil && p.target == avx512 {
		n = n.avx512
	}
	s := step{result: v}
	switch {
	case n.constant != nil:
		s.emit = func(b backend, part, _ int) { b.constant(v.register(part), n.constant) }
	case n.source != nil:
		v.wide = v.wide || n.source.lanes
		s.emit = func(b backend, part, _ int) { b.load(v.register(part), p.part(*n.source, part)) }
	default:
		op := n.op
		if op.fused() && p.target == neon {
			op, s.args = p.accumulation(n)
			s.reusable, s.needsSpare = s.args[2:], true
		} else {
			s.args = p.arguments(n.args)
			s.reusable, s.needsSpare = s.args, op.chooses
		}
		v.wide = v.wide || slices.ContainsFunc(s.args, func(a *value) bool { return a.wide })
		s.emit = func(b backend, part, spare int) {
			var args []int
			for _, a := range s.args {
				args = append(args, a.register(part))
			}
			b.apply(v.register(part), op, args, spare)
		}
	}
	p.add(s)
	return v
}

// arguments evaluates constants and loads last, so that they hold a register briefly.
func (p *program) arguments(nodes []*node) (args []*value) {
	for _, a := range nodes {
		if a.op != nil {
			p.evaluate(a)
		}
	}
	for _, a := range nodes {
		args = append(args, p.evaluate(a))
	}
	return args
}

// accumulation evaluates the arguments of x·y ± z for NEON, which can only overwrite z. Its loads
// run beside its arithmetic, but its copies may not. So a constant z is loaded afresh for each part,
// and a y from a column is left in one lane.
func (p *program) accumulation(n *node) (*operation, []*value) {
	op, nodes := *n.op, slices.Clone(n.args)
	if y := nodes[1]; y.source != nil && !y.source.lanes && y.fixed() == "" {
		at := *y.source
		at.firstLane = true
		op.neon, nodes[1] = fmlaByLane, &node{source: &at}
	}
	if nodes[2].constant == nil {
		return &op, p.arguments(nodes)
	}
	args := p.arguments(nodes[:2])
	return &op, append(args, p.compute(&value{wide: args[0].wide || args[1].wide}, nodes[2]))
}

// variable returns a node that assign can change. It must be read after any loop that does so.
func (p *program) variable(initial *node) *node {
	n := &node{}
	p.values[n] = p.compute(&value{wide: true}, initial)
	return n
}

func (p *program) assign(variable, n *node) { p.compute(p.values[variable], n) }

func (p *program) store(to address, n *node) {
	v := p.evaluate(n)
	to.lanes = true
	p.add(step{args: []*value{v}, emit: func(b backend, _, _ int) {
		for part := range p.unroll {
			b.store(p.part(to, part), v.register(part))
		}
	}})
}

func (p *program) name(prefix string) string {
	p.names++
	return fmt.Sprint(prefix, p.names)
}

// cursor returns an address that starts at a pointer parameter.
func (p *program) cursor(parameter string) address {
	at := address{parameter: parameter, cursor: p.name("i")}
	p.control(func(b backend) { b.point(at.cursor, parameter) })
	return at
}

// fork returns an address that starts where another now stands.
func (p *program) fork(at address) address {
	at.cursor = p.counter(at.cursor)
	return at
}

func (p *program) advance(at address, bytes string) {
	p.control(func(b backend) { b.increase(at.cursor, bytes) })
}

func (p *program) counter(initial string) string {
	name := p.name("i")
	p.control(func(b backend) { b.set(name, initial) })
	return name
}

// repeat runs body, and takes step from counter, for as long as it can.
func (p *program) repeat(counter string, step int, body func()) {
	p.control(func(b backend) { b.open(counter, step) })
	body()
	p.control(func(b backend) { b.close(counter, step) })
}

// lane is the variable that counts the bytes of a row already done.
const lane = "lane"

// overLanes runs body as often as it takes to cover a row.
func (p *program) overLanes(body func()) {
	p.control(func(b backend) { b.set(lane, "0") })
	bytes := 8 * p.target.width * p.unroll
	if bytes == rowBytes {
		body()
		return
	}
	p.repeat(p.counter(strconv.Itoa(rowBytes/bytes)), 1, func() {
		body()
		p.control(func(b backend) { b.increase(lane, strconv.Itoa(bytes)) })
	})
}
