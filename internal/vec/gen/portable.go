package main

import (
	"fmt"
	"math"
	"strings"
)

// goWriter is the backend for portable Go, where a register is a variable and a
// cursor counts bytes from its pointer.
type goWriter struct {
	strings.Builder
	registers int
}

func portableCode(all []kernel) []byte {
	var out strings.Builder
	for _, k := range all {
		var w goWriter
		compile(k, portable, &w)
		var registers []string
		for r := range w.registers {
			registers = append(registers, w.register(r))
		}
		fmt.Fprintf(&out, "\nfunc %s(%s) {\nvar %s float64\n%s}\n", k.symbol(portable), k.lowered().parameters, strings.Join(registers, ", "), &w)
	}
	return goFile("", "import \"math\"\n"+out.String())
}

func (w *goWriter) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *goWriter) register(number int) string {
	w.registers = max(w.registers, number+1)
	return fmt.Sprint("v", number)
}

func (w *goWriter) point(cursor, _ string)            { w.set(cursor, "0") }
func (w *goWriter) set(variable, integer string)      { w.line("%s := %s", variable, integer) }
func (w *goWriter) increase(variable, integer string) { w.line("%s += %s", variable, integer) }
func (w *goWriter) close(string, int)                 { w.line("}") }

func (w *goWriter) pointAtRow(cursor, number address) {
	w.line("%s := %d * indexAt(%s, %s)", cursor.cursor, rowBytes, number.parameter, number.cursor)
}

func (w *goWriter) open(counter string, step int) {
	w.line("for ; %[1]s >= %[2]d; %[1]s -= %[2]d {", counter, step)
}

func (w *goWriter) memory(at address) string {
	switch {
	case at.cursor == "":
		return at.parameter
	case at.lanes:
		return fmt.Sprintf("*at(%s, %s+%s, %d)", at.parameter, at.cursor, lane, at.offset)
	}
	return fmt.Sprintf("*at(%s, %s, %d)", at.parameter, at.cursor, at.offset)
}

func (w *goWriter) constant(dst int, values []float64) {
	x := values[0]
	if bits := math.Float64bits(x); math.IsNaN(x) || math.IsInf(x, 0) || bits == signBit {
		w.line("%s = float(%#x)", w.register(dst), bits)
	} else {
		w.line("%s = %v", w.register(dst), x)
	}
}

func (w *goWriter) load(dst int, from address) { w.line("%s = %s", w.register(dst), w.memory(from)) }
func (w *goWriter) store(to address, src int)  { w.line("%s = %s", w.memory(to), w.register(src)) }

func (w *goWriter) apply(dst int, op *operation, args []int, _ int) {
	names := []any{w.register(dst)}
	for _, a := range args {
		names = append(names, w.register(a))
	}
	w.line("%s = "+op.golang, names...)
}
