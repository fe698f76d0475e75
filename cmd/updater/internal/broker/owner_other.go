//go:build !unix

package broker

// On Windows a new file inherits who may use it from its folder, whoever writes it.

func giveBack(string) error    { return nil }
func checkAccess(string) error { return nil }
