package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["awaithttp"] = awaitHTTP
	scriptCommands["await"] = awaitOutput
}

func retry(ts *testscript.TestScript, try func() error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			ts.Check(err)
			return
		}
	}
}

// awaitHTTP is "awaithttp URL pattern": get until the status line and the body match.
// It trusts the certificate that the command "certificates" made.
func awaitHTTP(ts *testscript.TestScript, _ bool, args []string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: trusted(ts)}}}
	retry(ts, func() error {
		reply, err := client.Get(args[0])
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		if text := reply.Status + "\n" + string(body); !regexp.MustCompile(args[1]).MatchString(text) {
			return fmt.Errorf("%s gives %s", args[0], text)
		}
		return err
	})
}

// awaitOutput is "await pattern program args...": exec until standard output matches.
func awaitOutput(ts *testscript.TestScript, _ bool, args []string) {
	retry(ts, func() error {
		if err := ts.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if !regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return fmt.Errorf("no match for %s", args[0])
		}
		return nil
	})
}
