package main

import (
	"math"
	"slices"
)

// A formula computes one lane from a kernel's arguments, in their order.
type formula func(v ...*node) *node

func unary(f func(x *node) *node) formula { return func(v ...*node) *node { return f(v[0]) } }

func binary(f func(a, b *node) *node) formula {
	return func(v ...*node) *node { return f(v[0], v[1]) }
}

func indicator(test func(a, b, yes, no *node) *node) formula {
	return func(v ...*node) *node { return test(v[0], v[1], num(1), num(0)) }
}

func keepingNaN(f func(a, b *node) *node) formula {
	return func(v ...*node) *node { return ifEqual(v[0], v[0], f(v[0], v[1]), v[0]) }
}

func kernels() []kernel { return slices.Concat(arithmetic(), reductions(), losses()) }

func arithmetic() []kernel {
	x, ab := strips("x"), strips("a", "b")
	multiplyAdd := func(v ...*node) *node { return mulAdd(v[0], v[1], v[2]) }
	return []kernel{
		product(),
		gather(),
		elementwise("Add", "a + b", ab, binary(add)),
		elementwise("Sub", "a − b", ab, binary(sub)),
		elementwise("Mul", "a·b", ab, binary(mul)),
		elementwise("Div", "a/b", ab, binary(div)),
		elementwise("MulAdd", "a·b + c", strips("a", "b", "c"), multiplyAdd),
		elementwise("Affine", "scale·x + shift", x.scalars("scale", "shift"), multiplyAdd),
		elementwise("scaleAdd", "scale·x + y", x.scalars("scale").strips("y"), multiplyAdd),
		elementwise("Broadcast", "c, the same in every lane of a row", signature{}.columns("c"), func(v ...*node) *node { return v[0] }),
		elementwise("Abs", "|x|", x, unary(abs)),
		elementwise("Sqrt", "√x", x, unary(sqrt)),
		elementwise("Exp", "eˣ", x, unary(exp)),
		elementwise("Expm1", "eˣ − 1", x, unary(expm1)),
		elementwise("Tanh", "tanh x", x, unary(tanh)),
		elementwise("Atan", "arctan x", x, unary(atan)),
		elementwise("Erf", "erf x", x, unary(erf)),
		elementwise("Erfc", "1 − erf x", x, unary(erfc)),
		elementwise("Log", "log x", x, unary(log)),
		elementwise("Log1p", "log(1 + x)", x, unary(log1p)),
		elementwise("Softplus", "log(1 + eˣ)", x, unary(softplus)),
		elementwise("Pow", "aᵇ, which is NaN for a negative a unless b is whole", ab, binary(pow)),
		elementwise("sin", "sin x, for |x| ≤ 2²³", x, func(v ...*node) *node { return sine(v[0], 0) }),
		elementwise("cos", "cos x, for |x| ≤ 2²³", x, func(v ...*node) *node { return sine(v[0], 0.5) }),
		elementwise("logGamma", "log Γ(x), for x ≥ 0", x, unary(logGamma)),
		elementwise("Larger", "max(a, b), which is NaN if either is", ab, keepingNaN(larger)),
		elementwise("Smaller", "min(a, b), which is NaN if either is", ab, keepingNaN(smaller)),
		elementwise("Less", "1 where a < b, else 0", ab, indicator(ifLess)),
		elementwise("AtMost", "1 where a ≤ b, else 0", ab, indicator(ifAtMost)),
		elementwise("Equal", "1 where a = b, else 0", ab, indicator(ifEqual)),
		elementwise("Select", "no where test is 0, else yes", strips("test", "yes", "no"),
			func(v ...*node) *node { return ifEqual(v[0], num(0), v[2], v[1]) }),
	}
}

func reductions() []kernel {
	x := strips("x")
	return []kernel{
		weightedSum("AddRows", "x", x, func(v ...*node) *node { return v[0] }),
		running("addProducts", "adds a·b to acc", strips("a", "b"), func(acc *node, v ...*node) *node { return mulAdd(v[0], v[1], acc) }),
		running("raise", "raises acc to scale·x", x.scalars("scale"), func(acc *node, v ...*node) *node { return larger(mul(v[0], v[1]), acc) }),
	}
}

// losses are functions of a linear predictor eta and a target y.
func losses() []kernel {
	row := strips("eta").columns("y")
	scaled := row.strips("inverse", "base")
	both := func(name, doc string, s signature, f formula) []kernel {
		return []kernel{elementwise(name, doc, s, f), weightedSum("Add"+name, doc, s, f)}
	}
	return slices.Concat(
		both("Logistic", "log(1 + exp((1 − 2y)·eta)), to within 2e-12", row, func(v ...*node) *node { return quickSoftplus(mul(v[0], wrongWay(v[1]))) }),
		both("Binomial", "n·log(1 + exp(eta)) − y·eta", row.columns("n"), func(v ...*node) *node { return binomial(v[0], v[1], v[2]) }),
		both("Hinge", "max(0, 1 + (1 − 2y)·eta)", row, func(v ...*node) *node { return larger(num(0), mulAdd(v[0], wrongWay(v[1]), num(1))) }),
		both("ZeroOne", "|[eta > 0] − y|", row, func(v ...*node) *node { return zeroOne(v[0], v[1]) }),
		both("Poisson", "exp(eta) − y·eta, with exp continued in a straight line past 300", row, func(v ...*node) *node { return poisson(v[0], v[1]) }),
		both("Exposed", "Poisson, with exp(eta) multiplied by an exposure", row.columns("exposure"), func(v ...*node) *node {
			return mulSub(poisson(v[0], num(0)), v[2], mul(again(v[0]), v[1]))
		}),
		both("Pinball", "r·(tau − [r < 0]), with r = y − eta", row.scalars("tau"), func(v ...*node) *node { return pinball(sub(v[1], v[0]), v[2]) }),
		both("Huber", "c·(r − c/2), with r = |y − eta| and c = min(r, delta)", row.scalars("delta"), func(v ...*node) *node { return huber(sub(v[1], v[0]), v[2]) }),
		both("Squared", "base + z², with z = (y − eta)·inverse", scaled, func(v ...*node) *node {
			z := standardized(v...)
			return mulAdd(z, z, v[3])
		}),
		both("Student", "base + power·log(1 + z²), with z = (y − eta)·inverse", scaled.scalars("power"), func(v ...*node) *node {
			return mulAdd(log1pSquare(standardized(v...)), v[4], v[3])
		}),
		[]kernel{
			elementwise("OffsetPinball", "Pinball less its value at eta = 0", row.scalars("tau"), func(v ...*node) *node { return offsetPinball(v[0], v[1], v[2]) }),
			elementwise("OffsetHuber", "Huber less delta·|y|", row.scalars("delta"), func(v ...*node) *node { return offsetHuber(v[0], v[1], v[2]) }),
			running("MulStudent", "multiplies acc by 1 + z², with z = (y − eta)·inverse", row.strips("inverse"), func(acc *node, v ...*node) *node {
				z := standardized(v...)
				return mulAdd(mul(z, z), acc, acc)
			}),
			fold("SplitLogistic", "splits Logistic into log(2)·linear + log(factors), to within 2e-12 a row.\n"+
				"Each row multiplies factors by up to 2", []string{"linear", "factors"}, row, splitLogistic),
		},
	)
}

// wrongWay is the sign of a score that gets the label y wrong.
func wrongWay(y *node) *node { return mulAdd(y, num(-2), num(1)) }

func standardized(v ...*node) *node { return mul(sub(v[1], v[0]), v[2]) }

func zeroOne(eta, y *node) *node {
	return ifLess(num(0), eta, sub(num(1), y), ifEqual(eta, eta, y, eta))
}

// binomial is n·log(1 + e^−|eta|) + (n − y)·max(0, eta) − y·min(0, eta), in which nothing cancels.
func binomial(eta, y, n *node) *node {
	return mulAdd(softplus(minusAbs(eta)), n, mulSub(sub(n, y), larger(num(0), again(eta)), mul(y, smaller(num(0), again(eta)))))
}

// poisson stays finite and convex far out, so that a sampler there has a slope to follow.
func poisson(eta, y *node) *node {
	const knee, rateAtKnee = 300, 1.9424263952412558e130
	bounded := mulAdd(eta, sub(num(0), y), exp(smaller(again(eta), num(knee))))
	return add(bounded, mul(larger(num(0), sub(eta, num(knee))), num(rateAtKnee)))
}

func pinball(r, tau *node) *node { return mulSub(r, tau, smaller(r, num(0))) }

func huber(r, delta *node) *node {
	size := abs(r)
	c := smaller(size, delta)
	return mul(mulAdd(c, num(-0.5), size), c)
}

// offsetPinball never adds eta to a y that is far away.
func offsetPinball(eta, y, tau *node) *node {
	return larger(mulAdd(eta, minusAbs(tau), smaller(y, num(0))), mulSub(eta, sub(num(1), tau), larger(y, num(0))))
}

// offsetHuber is (c − delta·sign y)·y − c·(eta + c/2), whose first term is 0 for a y that is far away.
func offsetHuber(eta, y, delta *node) *node {
	c := clamp(sub(y, eta), minusAbs(delta), delta)
	return mulSub(sub(c, or(delta, and(y, pattern(signBit)))), y, mul(mulAdd(c, num(0.5), eta), c))
}

// log1pSquare is log(1 + z²), also where z² would overflow. It is NaN for an infinite z.
func log1pSquare(z *node) *node {
	const large = 1e100
	size := abs(z)
	x := mul(size, ifLess(size, num(large), size, num(1)))
	sum := add(x, num(1))
	return mul(add(roundedAway(x, sum), logOfParts(split(sum))), ifLess(abs(again(z)), num(large), num(1), num(2)))
}

// splitLogistic uses Σ softplus(z) = Σ max(0, z) + log Π (1 + e^−|z|), with z in base 2.
func splitLogistic(acc []*node, v ...*node) []*node {
	linear, factors := acc[0], acc[1]
	z := mul(v[0], mulAdd(v[1], num(-2*math.Log2E), num(math.Log2E)))
	return []*node{add(larger(num(0), z), linear), mulAdd(quickExp2(minusAbs(z)), factors, factors)}
}
