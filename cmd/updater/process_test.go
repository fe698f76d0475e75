//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/internal/natstest"
	"example.com/gibbs/stream"
)

// With this variable set, the test binary is a NATS server with that config, and can be killed as one.
const natsNodeVariable = "UPDATER_TEST_NATS_CONFIG"

func init() {
	if path := os.Getenv(natsNodeVariable); path != "" {
		if program := natstest.Program(); program != "" {
			panic(syscall.Exec(program, []string{program, "--config", path}, nil))
		}
		options, err := server.ProcessConfigFile(path)
		if err != nil {
			panic(err)
		}
		node, err := server.NewServer(options)
		if err != nil {
			panic(err)
		}
		node.ConfigureLogger()
		node.Start()
		select {}
	}
}

// A process is a child that can be killed and started again. Its log spans all its lives.
type process struct {
	t    testing.TB
	args []string
	env  []string
	log  string
	cmd  *exec.Cmd

	attributes *syscall.SysProcAttr
}

func newProcess(t testing.TB, env []string, args ...string) *process {
	p := idleProcess(t, env, args...)
	p.start()
	return p
}

// idleProcess returns a process that has not yet started.
func idleProcess(t testing.TB, env []string, args ...string) *process {
	p := &process{t: t, args: args, env: env, log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			log := p.logged()
			t.Logf("the log of %s ends:\n%s", args, log[max(0, len(log)-4000):])
		}
	})
	return p
}

func (p *process) start() {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	p.cmd = exec.Command(p.args[0], p.args[1:]...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NATS_") })
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(inherited, p.env...), log, log
	p.cmd.SysProcAttr = p.attributes
	must(p.t, p.cmd.Start())
}

func (p *process) signal(signal syscall.Signal) { must(p.t, p.cmd.Process.Signal(signal)) }

func (p *process) kill() {
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		if p.cmd.ProcessState.Exited() {
			p.t.Errorf("%s had ended by itself: %s", p.args, p.cmd.ProcessState)
		}
	}
}

func (p *process) logged() string {
	log, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(log)
}

// An updater is "updater serve" as a process.
type updater struct {
	*process
	http, data string
}

func startUpdater(t testing.TB, config string, flags ...string) *updater {
	u := &updater{http: freeAddress(t), data: t.TempDir()}
	u.process = newProcess(t, nil, append([]string{"updater", "serve", "--config", config, "--http", u.http, "--data", u.data}, flags...)...)
	return u
}

func (u *updater) get(path string) (string, error) {
	reply, err := http.Get("http://" + u.http + path)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, reply.Status, body)
	}
	return string(body), err
}

func (u *updater) awaitReady() {
	eventually(u.t, func() error {
		_, err := u.get("/readyz")
		return err
	})
}

// scrape returns a function that sums the series of a name in one scrape.
func (u *updater) scrape() func(name string) float64 {
	text, err := u.get("/metrics")
	must(u.t, err)
	return func(name string) (sum float64) {
		for _, match := range regexp.MustCompile(`\n`+name+`(?:\{.*\})? (\S+)`).FindAllStringSubmatch(text, -1) {
			value, err := strconv.ParseFloat(match[1], 64)
			must(u.t, err)
			sum += value
		}
		return sum
	}
}

// startServer runs a single NATS server as a process, and returns its address once it listens.
func startServer(t testing.TB) string {
	listen := freeAddress(t)
	config := writeFile(t, "nats.conf", fmt.Sprintf("listen: %q\njetstream { store_dir: %q, max_file_store: 100GB }\n", listen, t.TempDir()))
	newProcess(t, []string{natsNodeVariable + "=" + config}, "updater")
	connect(t, listen).Conn().Close()
	return listen
}

// A cluster is three NATS servers, each a process.
type cluster struct {
	nodes map[string]*process // By server name.
	urls  string
}

func startCluster(t testing.TB) *cluster {
	routes := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	c := &cluster{nodes: map[string]*process{}}
	var urls []string
	for i, route := range routes {
		name, listen := fmt.Sprint("node", i), freeAddress(t)
		config := writeFile(t, "nats.conf", fmt.Sprintf(
			"server_name: %s\nlisten: %q\njetstream { store_dir: %q, max_file_store: 100GB }\ncluster { name: test, listen: %q, routes: [\"nats://%s\"] }\n",
			name, listen, t.TempDir(), route, strings.Join(routes, `", "nats://`)))
		c.nodes[name] = newProcess(t, []string{natsNodeVariable + "=" + config}, "updater")
		urls = append(urls, "nats://"+listen)
	}
	c.urls = strings.Join(urls, ",")
	if natstest.Program() != "" && !natstest.Replicates(connect(t, c.urls)) {
		for _, node := range c.nodes {
			node.kill()
		}
		return startCluster(t)
	}
	return c
}

func connect(t testing.TB, urls string) jetstream.JetStream {
	var nc *nats.Conn
	eventually(t, func() (err error) {
		nc, err = nats.Connect(urls, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.ReconnectJitter(0, 0),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return err
	})
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	must(t, err)
	return js
}

func askJSON(js jetstream.JetStream, kind, model, key string, reply any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	raw, err := stream.NewClient(js).Ask(ctx, kind, model, fmt.Appendf(nil, `{"key": %q}`, key))
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, reply)
}

// freeAddress returns a free loopback port below the range from which the system hands
// ports out, so that no connection takes it while its process is down.
func freeAddress(t testing.TB) string {
	for range 1000 {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 12000+(os.Getpid()*97+int(portsTaken.Add(1)))%18000)); err == nil {
			listener.Close()
			return listener.Addr().String()
		}
	}
	t.Fatal("no free port")
	return ""
}

var portsTaken atomic.Int32

func writeFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(25 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
