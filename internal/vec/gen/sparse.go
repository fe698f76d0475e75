package main

// gather is one row of the product of a sparse matrix and a strip.
func gather() kernel {
	s := signature{}.with(pointer, "dst", "a", "b").with(indexes, "columns").with(integer, "inner")
	return kernel{"gather", "sets the row dst to Σₖ a[k]·(row columns[k] of b)", s, func(p *program) {
		p.overLanes(func() {
			a, columns, sum := p.cursor("a"), p.cursor("columns"), p.variable(num(0))
			p.repeat(p.counter("inner"), 1, func() {
				row := address{parameter: "b", cursor: p.name("i")}
				p.control(func(b backend) { b.pointAtRow(row, columns) })
				p.assign(sum, mulAdd(read(row, true), read(a, false), sum))
				p.advance(a, "8")
				p.advance(columns, "4")
			})
			p.store(p.cursor("dst"), sum)
		})
	}}
}
