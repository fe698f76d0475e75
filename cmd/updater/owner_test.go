//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestRootLeavesTheFolderToItsOwner runs each command that opens the data folder as root, between runs of a service that is not.
func TestRootLeavesTheFolderToItsOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	t.Parallel()
	const user = 61234
	home, err := os.MkdirTemp("", "updater-owner-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	must(t, os.Chown(home, user, user))
	self, err := os.Executable()
	must(t, err)
	program, config, data := filepath.Join(home, "updater"), filepath.Join(home, "models.yaml"), filepath.Join(home, "data")
	must(t, exec.Command("cp", self, program).Run())
	must(t, os.Chmod(program, 0o755))
	must(t, os.WriteFile(config, []byte(`models: [{name: level, loss: normal, target: y, key: [k], particles: 256, priors: {mean: "normal(0, 10)", sd: "halfnormal(5)"}}]`), 0o644))
	must(t, os.Chown(config, user, user))

	u, listen := &updater{http: freeAddress(t), data: data}, freeAddress(t)
	args := []string{program, "serve", "--config", config, "--http", u.http, "--data", data, "--listen", listen}
	asUser := &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	serve := func(as *syscall.SysProcAttr) {
		u.process = idleProcess(t, nil, args...)
		u.attributes = as
		u.start()
		u.awaitReady()
		js := connect(t, listen)
		must(t, publishRows(t.Context(), js, "level", 1, 1))
		awaitRows(t, js, "level", 0, 1)
		js.Conn().Close()
		u.signal(syscall.SIGTERM)
		must(t, u.cmd.Wait())
	}
	requireOwned := func(after string) {
		must(t, filepath.Walk(data, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Sys().(*syscall.Stat_t).Uid != user {
				t.Fatalf("after %s, %s is not the service's", after, path)
			}
			return err
		}))
	}

	serve(asUser)
	if out, err := exec.Command(program, "reset", "level", "--yes", "--data", data, "--nats", "").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	requireOwned("reset")
	serve(nil)
	requireOwned("serve")
	serve(asUser)

	// A root process that is killed gives nothing back.
	stranded := filepath.Join(data, "jetstream", "$G", "streams", "KV_gibbs", "meta.inf")
	must(t, os.Chown(stranded, 0, 0))
	refused := exec.CommandContext(t.Context(), args[0], append(args[1:], "--nats", "")...)
	refused.SysProcAttr = asUser
	if out, err := refused.CombinedOutput(); err == nil || !strings.Contains(string(out), stranded) || !strings.Contains(string(out), "chown") {
		t.Errorf("with a file of root's in its store, the service ended with %v: %s", err, out)
	}
}
