package main

func Example() {
	main()
	// Output:
	// after 2000 rows: height 3.0, rate 0.7, flags []
}
