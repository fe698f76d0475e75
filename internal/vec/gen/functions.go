package main

import "math"

const (
	// Adding rounder to a number below 2⁵¹ leaves the nearest integer in the low bits.
	rounder = 0x1.8p52

	// ln2High has so few bits that its product with any exponent is exact.
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// exp is eˣ = 2ᵏ·eʳ, with |r| ≤ log(2)/2.
func exp(x *node) *node {
	series, r, k := expParts(clamp(x, num(-746), num(710)))
	er := mulAdd(series, r, num(1))
	// Two factors, each of them normal, reach both subnormal numbers and +Inf.
	half := mulAdd(k, num(0.5), num(rounder+1023))
	rest := add(sub(k, half), num(2*(rounder+1023)))
	return shortcut(mul(mul(er, toExponent(rest)), toExponent(half)), ldexp(er, k))
}

// expParts returns eˣ as 2ᵏ·(1 + series·r).
func expParts(x *node) (series, r, k *node) {
	k = sub(mulAdd(x, num(math.Log2E), num(rounder)), num(rounder))
	r = mulAdd(k, num(-ln2Low), mulAdd(k, num(-ln2High), x))
	return horner(r, economize(func(n int) float64 { return taylor(1, n+1) }, -math.Ln2/2, math.Ln2/2, 10)), r, k
}

// expm1 is eˣ − 1 = 2·(2ᵏ⁻¹·(eʳ − 1) + 2ᵏ⁻¹ − ½). The halving keeps 2ᵏ from overflowing first.
func expm1(x *node) *node {
	series, r, k := expParts(clamp(x, num(-40), num(710)))
	half := toExponent(add(k, num(rounder+1022)))
	return mul(mulAdd(mul(series, r), half, sub(half, num(0.5))), num(2))
}

// withSignOf gives a size, which is not negative, the sign of x.
func withSignOf(size, x *node) *node { return or(size, and(x, pattern(signBit))) }

// tanh is ±e/(e + 2), with e = expm1(−2|x|).
func tanh(x *node) *node {
	e := expm1(mul(minusAbs(x), num(2)))
	return withSignOf(abs(div(e, add(e, num(2)))), again(x))
}

// atan is a multiple of π/4 plus atan t, where t is |x|, (|x| − 1)/(|x| + 1) or −1/|x|, and |t| ≤ tan(π/8).
func atan(x *node) *node {
	const low, high = math.Sqrt2 - 1, math.Sqrt2 + 1
	size := abs(x)
	byRange := func(small, middle, large *node) *node {
		return ifLess(num(high), size, large, ifLess(num(low), size, middle, small))
	}
	t := div(byRange(size, sub(size, num(1)), num(-1)), byRange(num(1), add(size, num(1)), size))
	square := mul(t, t)
	series := economize(func(n int) float64 { return alternate(n+1) / float64(2*n+3) }, 0, low*low, 10)
	rest := mulAdd(mul(horner(square, series), square), t, t)
	return withSignOf(add(rest, byRange(num(0), num(math.Pi/4), num(math.Pi/2))), again(x))
}

// Below erfSwitch, erf is its Taylor series, and erfc is 1 less that. Above, it is the other way about.
const erfSwitch = 1

func erf(x *node) *node {
	far := withSignOf(sub(num(1), farErfc(abs(x))), again(x))
	return ifLess(abs(again(x)), num(erfSwitch), nearErf(again(x)), far)
}

func erfc(x *node) *node {
	tail := farErfc(abs(x))
	far := ifLess(again(x), num(0), sub(num(2), tail), tail)
	return ifLess(abs(again(x)), num(erfSwitch), sub(num(1), nearErf(again(x))), far)
}

func nearErf(x *node) *node {
	term := func(n int) float64 { return 2 / math.SqrtPi * taylor(-1, n) / float64(2*n+1) }
	return mul(horner(mul(x, x), economize(term, 0, erfSwitch*erfSwitch, 12)), x)
}

// farErfc is the trapezoidal rule, with step h = ½, for erfc x = (x/π)·e^(−x²)·∫ e^(−t²)/(x² + t²) dt.
// The poles at t = ±ix add 2/(1 − e^(2πx/h)) while x < π/h (Matta and Reichel 1971).
func farErfc(size *node) *node {
	const nodes, expMinusQuarter = 12, 0.778800783071404868245170266978
	x := clamp(size, num(erfSwitch), num(28))
	square := mul(x, x)
	sum, weight, ratio := div(num(0.5), square), 1.0, expMinusQuarter
	for k := 1.0; k <= nodes; k++ {
		weight, ratio = weight*ratio, ratio*(expMinusQuarter*expMinusQuarter) // e^(−k²/4)
		sum = add(sum, div(num(weight), add(square, num(k*k/4))))
	}
	rule := mul(mul(sum, mul(x, num(1/math.Pi))), exp(minusAbs(square)))
	return add(rule, ifLess(x, num(2*math.Pi), div(num(-2), expm1(mul(x, num(4*math.Pi)))), num(0)))
}

// quickExp2 is 2ˣ for x ≤ 0, to within 2e-12. It may lose a NaN.
func quickExp2(x *node) *node {
	near := func(f *node, reach float64, degree int) *node {
		return horner(f, economize(func(n int) float64 { return taylor(math.Ln2, n) }, -reach, reach, degree))
	}
	bounded := larger(x, num(-100))
	rounded := add(bounded, num(rounder))
	general := addBits(near(sub(bounded, sub(rounded, num(rounder))), 0.5, 8), toExponent(rounded))

	// A table of 2^(j/8) leaves the polynomial less to do.
	const root2, root4, root8 = math.Sqrt2, 1.189207115002721066717, 1.090507732665257659207
	table := &node{constant: []float64{1, root8, root4, root4 * root8, root2, root2 * root8, root2 * root4, 2 / root8}}
	f := pastEighth(x)
	return shortcut(general, mul(ldexp(lookUp(add(x, num(rounder/8)), table), sub(x, f)), near(f, 1./16, 5)))
}

// quickSoftplus is softplus to within 2e-12. It uses log(1 + e) = 2·atanh(e/(2 + e)).
func quickSoftplus(x *node) *node {
	e := quickExp2(mul(minusAbs(x), num(math.Log2E)))
	s := div(e, add(e, num(2)))
	series := economize(func(n int) float64 { return 2 / float64(2*n+1) }, 0, 1./9, 7)
	return mulAdd(horner(mul(s, s), series), s, larger(num(0), again(x)))
}

// log is log x for any x.
func log(x *node) *node {
	const tiny, lift = 0x1p-1022, 54
	m, k := split(ifLess(x, num(tiny), mul(x, num(1<<lift)), x))
	k = sub(k, ifLess(x, num(tiny), num(lift), num(0)))
	k = ifLess(x, num(math.Inf(1)), k, x)
	k = ifAtMost(x, num(0), ifEqual(x, num(0), num(math.Inf(-1)), num(math.NaN())), k)
	return shortcut(logOfParts(m, k), logOfParts(split(x)))
}

// logOfParts is log(m·2ᵏ).
func logOfParts(m, k *node) *node {
	return mulAdd(k, num(ln2High), mulAdd(k, num(ln2Low), logNearOne(sub(m, num(1)), math.Sqrt2-1, 6)))
}

// split returns x as m·2ᵏ, with m in [√½, √2]. Except on AVX-512, x must be
// positive, finite and not subnormal.
func split(x *node) (m, k *node) {
	root := math.Float64bits(math.Sqrt2 / 2)
	// The sum carries into the exponent just when the mantissa is past √2.
	carried := addBits(x, pattern(math.Float64bits(1)-root))
	m = addBits(and(carried, pattern(1<<52-1)), pattern(root))
	k = sub(or(fromExponent(carried), num(0x1p52)), num(0x1p52+1023))

	fraction := mantissa(x)
	past := ifLess(fraction, num(math.Sqrt2), num(0), num(1))
	return shortcut(m, mul(fraction, mulAdd(past, num(-0.5), num(1)))), shortcut(k, add(exponent(x), past))
}

// logNearOne is log(1 + f) = 2·atanh(s), s = f/(2 + f), for 1 + f within a
// factor of 1 + reach of 1. Since 2s = f − s·f, the leading term is exact.
func logNearOne(f *node, reach float64, degree int) *node {
	s := div(f, add(f, num(2)))
	square, limit := mul(s, s), reach/(2+reach)
	series := economize(func(n int) float64 { return 2 / float64(2*n+3) }, 0, limit*limit, degree)
	return mulAdd(mulSub(horner(square, series), square, f), s, f)
}

// log1p is log(1 + x).
func log1p(x *node) *node {
	sum := add(x, num(1))
	lost := roundedAway(x, sum)
	return add(ifEqual(lost, lost, lost, num(0)), log(sum))
}

// roundedAway is what log(sum) lacks because sum is 1 + x rounded.
func roundedAway(x, sum *node) *node { return div(sub(x, sub(sum, num(1))), sum) }

// softplus is log(1 + eˣ) = log(1 + e^−|x|) + max(0, x).
func softplus(x *node) *node {
	return add(logNearOne(exp(minusAbs(x)), 1, 9), larger(num(0), x))
}

// pow is xᵖ. A negative x needs a whole p.
func pow(x, p *node) *node {
	logarithm := log(abs(x))
	size := exp(ifEqual(p, num(0), p, ifEqual(logarithm, num(0), logarithm, mul(logarithm, p))))
	half := mul(p, num(0.5))
	sign := ifEqual(round(half), half, num(1), ifEqual(round(p), p, num(-1), num(math.NaN())))
	return mul(size, ifLess(x, num(0), sign, num(1)))
}

// sine is sin(x + phase·π) = ±sin r, with |r| ≤ π/2, for |x| up to 2²³.
func sine(x *node, phase float64) *node {
	// The first two parts of π have so few bits that their products with k are exact.
	const high, middle = 0x1.921fb54p+1, 0x1.10b461p-29
	rounded := add(mulAdd(x, num(1/math.Pi), num(phase)), num(rounder))
	k := sub(sub(rounded, num(rounder)), num(phase))
	r := mulAdd(k, num(-(math.Pi - high - middle)), mulAdd(k, num(-middle), mulAdd(k, num(-high), x)))
	square := mul(r, r)
	series := economize(func(n int) float64 { return taylor(-1, n+1) * taylor(1, 2*n+3) / taylor(1, n+1) }, 0, math.Pi*math.Pi/4, 7)
	return xor(mulAdd(mul(horner(square, series), square), r, r), toSign(rounded))
}

// logGamma is Stirling's series for x ≥ 0, after Γ(x) = Γ(x + 8)/(x·…·(x + 7)) for a small x.
func logGamma(x *node) *node {
	const shift = 8
	rising := x
	for i := 1.0; i < shift; i++ {
		rising = mul(rising, add(x, num(i)))
	}
	z := ifLess(x, num(shift), add(x, num(shift)), x)
	inverse := div(num(1), z)
	series := []float64{1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360, 1. / 156}
	const logSqrt2Pi = 0.918938533204672741780329736406
	tail := mulAdd(horner(mul(inverse, inverse), series), inverse, num(logSqrt2Pi-0.5))
	y := sub(mulAdd(sub(log(z), num(1)), sub(z, num(0.5)), tail), log(ifLess(x, num(shift), rising, num(1))))
	return ifEqual(abs(sub(x, num(1.5))), num(0.5), num(0), y) // Exactly 0 at 1 and 2.
}
