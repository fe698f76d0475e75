package main

func Example() {
	main()
	// Output:
	// identical: true
}
