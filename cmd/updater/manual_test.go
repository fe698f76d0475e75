//go:build unix

package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/gibbs/config"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

func pages(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, err := filepath.Glob("../../" + pattern)
		must(t, err)
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		t.Fatalf("no page matches %s", patterns)
	}
	return paths
}

var (
	manualCommand = regexp.MustCompile(`(?m)(?:^|\$ |\| )(?:\w+=\S+ )*(?:\./)?(?:updater|go run \./cmd/updater) ([a-z](?:'[^']*'|"[^"]*"|[^|<>#&)\n])*)`)
	shellWord     = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	relativeLink  = regexp.MustCompile(`\]\(([^:)#]*)(?:#([^)]*))?\)`)
	pageHeading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor   = regexp.MustCompile(`[^\pL\d_ -]`)
)

// TestManual checks every page: its configs load, its command lines parse and its links lead somewhere.
func TestManual(t *testing.T) {
	for _, page := range pages(t, "*.md", "docs/*.md", "docs/guides/*.md") {
		text := readText(t, page)
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if language, body := block[1], block[2]; language == "yaml" && strings.Contains("\n"+body, "\nmodels:") {
				if _, err := config.Parse(page, []byte(body)); err != nil {
					t.Error(err)
				}
			} else if language == "sh" || language == "console" {
				for _, command := range manualCommand.FindAllStringSubmatch(strings.ReplaceAll(body, "\\\n", ""), -1) {
					args := shellWord.FindAllString(command[1], -1)
					if _, err := newParser(t.Context()).Parse(args); err != nil {
						t.Errorf("%s: updater %s: %v", page, command[1], err)
					}
				}
			}
		}
		for _, link := range relativeLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(readText(t, target)), link[2]) {
				t.Errorf("%s: the link %s leads nowhere", page, link[0])
			}
		}
	}
}

func anchors(text string) (names []string) {
	for _, heading := range pageHeading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

var fromArchive = flag.Bool("archive", false, "build a release archive, and follow the guides in it with the program in it")

// unpackRelease returns the root of a new release archive, which it also puts first on PATH.
func unpackRelease(t *testing.T) string {
	dir, platform := t.TempDir(), runtime.GOOS+"_"+runtime.GOARCH
	root := filepath.Join(dir, "updater_v0.0.7_"+platform)
	for _, args := range [][]string{
		{"go", "run", "-C", "../..", "./deploy/release", "-version", "v0.0.7", "-out", dir, runtime.GOOS + "/" + runtime.GOARCH},
		{"tar", "-xzf", root + ".tar.gz", "-C", dir},
	} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
	}
	t.Setenv("PATH", root+string(filepath.ListSeparator)+os.Getenv("PATH"))
	if version, err := exec.Command("updater", "version").Output(); !strings.Contains(string(version), "v0.0.7") {
		t.Fatalf("the program on PATH is %s (%v)", version, err)
	}
	return root
}

func TestGuides(t *testing.T) {
	root := "../.."
	if *fromArchive {
		root = unpackRelease(t)
	}
	for _, page := range pages(t, "docs/guides/*.md") {
		name := filepath.Base(page)
		t.Run(name, func(t *testing.T) { follow(t, filepath.Join(root, "docs/guides", name)) })
	}
}

// follow does what a guide says, in a new folder with the guides' files. A block that opens with "# name" is
// saved under that name, and each command of a console block must print the lines that stand below it.
func follow(t *testing.T, page string) *guideShell {
	shell := &guideShell{t: t, dir: t.TempDir(), nats: freeAddress(t)}
	must(t, os.CopyFS(filepath.Join(shell.dir, "docs/guides"), os.DirFS(filepath.Dir(page))))
	for _, block := range fencedBlock.FindAllStringSubmatch(readText(t, page), -1) {
		first, _, _ := strings.Cut(block[2], "\n")
		if name, ok := strings.CutPrefix(first, "# "); ok {
			must(t, os.WriteFile(filepath.Join(shell.dir, name), []byte(block[2]), 0o600))
		} else if block[1] == "console" {
			for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				shell.run(command, output)
			}
		}
	}
	return shell
}

func TestDrawsReachPandasAndArviZ(t *testing.T) {
	if exec.Command("python3", "-c", "import arviz, pandas").Run() != nil {
		t.Skip("python3 lacks arviz or pandas")
	}
	shell := follow(t, "../../docs/guides/notebooks.md")
	shell.run("python3 draws.py", "mean sd ...\nintercept ...\nitems ...\nmember ...\n")
}

func TestNATSCommandsOfTheSubjectsPage(t *testing.T) {
	needProgram(t, "nats")
	shell := guideShell{t: t, dir: t.TempDir(), nats: freeAddress(t)}
	shell.serve(writeFile(t, "models.yaml", `models: [{name: latency, loss: quantile, target: ms, priors: {"*": "cauchy(0, 1000)"}}]`))
	outputs := map[string]string{"pub": "", "request": `{"model":"latency","key":"eu","n":1,...`, "service": "Service: gibbs ..."}
	for _, line := range regexp.MustCompile(`(?m)^nats (pub|request|service) .*`).FindAllStringSubmatch(readText(t, "../../docs/subjects.md"), -1) {
		shell.run(line[0], outputs[line[1]])
	}
	if shell.commands < len(outputs) {
		t.Errorf("found only %d commands", shell.commands)
	}
}

// A guideShell runs commands as typed, but against a service on ports of its own.
type guideShell struct {
	t               *testing.T
	dir, nats, http string
	commands        int
}

func (s *guideShell) serve(config string) {
	service := startUpdater(s.t, config, "--listen", s.nats)
	service.awaitReady()
	s.http = service.http
}

func (s *guideShell) run(command, want string) {
	if file, ok := strings.CutPrefix(command, "updater serve --config "); ok {
		s.serve(filepath.Join(s.dir, file))
		return
	}
	s.commands++
	try := func() error {
		cmd := exec.Command("sh", "-c", strings.ReplaceAll(command, "127.0.0.1:9747", s.http))
		cmd.Dir = s.dir
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "NATS_URL=nats://" + s.nats, "GIBBS_VECTOR=" + os.Getenv("GIBBS_VECTOR")}
		got, err := cmd.CombinedOutput()
		if err != nil || !showsInOrder(string(got), want) {
			return fmt.Errorf("%s: %v, printed:\n%s\nwant:\n%s", command, err, got, want) //nolint:errorlint // It may be nil.
		}
		return nil
	}
	words := strings.Fields(command)
	s.t.Run(words[0]+" "+words[1], func(t *testing.T) {
		needProgram(t, "sh")
		for _, stage := range strings.Split(command, " | ") {
			needProgram(t, strings.Fields(stage)[0])
		}
		if slices.Contains([]string{"pub", "publish", "fit", "init", "check"}, words[1]) {
			must(t, try())
		} else {
			eventually(t, try) // An answer follows its rows a moment later.
		}
	})
}

func showsInOrder(got, want string) bool {
	lines := strings.Split(got, "\n")
	for line := range strings.Lines(want) {
		i := slices.IndexFunc(lines, func(candidate string) bool { return readsAs(candidate, line) })
		if i < 0 {
			return false
		}
		if strings.Trim(line, " .\n") != "" {
			lines = lines[i+1:]
		}
	}
	return true
}

var outputToken = regexp.MustCompile(`[-+]?\d+(\.\d+)?(e[-+]\d+)?|\S`)

// readsAs compares two lines. Spacing does not count, "..." stands for the rest of the line, and
// numbers may differ as much as two runs on different CPUs do; counts, by a row that nats did not send.
func readsAs(got, want string) bool {
	estimates := strings.HasPrefix(want, "  ") // The tables of parameters are indented, and hold no counts.
	want, open := strings.CutSuffix(strings.TrimSpace(want), "...")
	a, b := outputToken.FindAllString(got, -1), outputToken.FindAllString(want, -1)
	if open {
		a = a[:min(len(a), len(b))]
	}
	return slices.EqualFunc(a, b, func(a, b string) bool {
		x, errA := strconv.ParseFloat(a, 64)
		y, errB := strconv.ParseFloat(b, 64)
		if count, err := strconv.Atoi(b); err == nil && count > 100 && !estimates {
			return x == y || x == y-1
		}
		return a == b || errA == nil && errB == nil && math.Abs(x-y) <= 0.25*math.Abs(y)+0.005
	})
}
