package main

func Example() {
	main()
	// Output:
	// P(rate = 0.01) = 0.534
	// P(rate = 0.02) = 0.436
	// P(rate = 0.05) = 0.029
}
