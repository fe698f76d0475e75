package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptCommands are what scripts may use beside testscript's own commands.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"status": expectStatus,
	"pad":    padFile,
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"updater": main})
}

// TestScripts runs the transcripts in testdata/script against the real command.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		Cmds:                scriptCommands,
		Setup:               reservePorts,
		RequireExplicitExec: true,
	})
}

// reservePorts sets $PORT1 to $PORT4 to loopback ports that were just free.
func reservePorts(env *testscript.Env) error {
	for i := 1; i <= 4; i++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		env.Setenv(fmt.Sprint("PORT", i), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return nil
}

// padFile is "pad file N": replace PAD in a file by so many letters.
func padFile(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	padded := strings.ReplaceAll(ts.ReadFile(args[0]), "PAD", strings.Repeat("x", n))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(padded), 0o644))
}

// expectStatus is "status N program args...": exec, with a given exit status.
func expectStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N program [args...]")
	}
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
