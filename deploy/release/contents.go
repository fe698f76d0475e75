package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const mainPackage = "./cmd/updater"

// manual lists what goes into an archive beside the program.
var manual = []string{
	"*.md", "LICENSE*", "docs/*.*", "docs/guides/*",
	"deploy/grafana/dashboards/*", "deploy/grafana/provisioning/*/*",
	"deploy/kubernetes/*", "deploy/prometheus/*", "deploy/systemd/*",
}

type file struct {
	name string // With slashes.
	mode fs.FileMode
	data []byte
}

func readManual() ([]file, error) {
	if _, err := os.Stat(mainPackage); err != nil {
		return nil, fmt.Errorf("run this from the repository's root: %w", err)
	}
	return readAll(".", "", manual...)
}

// readAll reads the files of dir that match a pattern, and names them under prefix.
func readAll(dir, prefix string, patterns ...string) ([]file, error) {
	var files []file
	root := os.DirFS(dir)
	for _, pattern := range patterns {
		names, err := fs.Glob(root, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			data, err := fs.ReadFile(root, name)
			if err != nil {
				return nil, err
			}
			files = append(files, file{path.Join(prefix, name), 0o644, data})
		}
	}
	return files, nil
}

// build returns the program, followed by the licences of the modules in it.
func build(goos, goarch, version string) ([]file, error) {
	dir, err := os.MkdirTemp("", "release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	goTool := func(args ...string) ([]byte, error) {
		cmd := exec.Command("go", append(args, mainPackage)...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
		cmd.Stderr = os.Stderr
		return cmd.Output()
	}
	if _, err := goTool("build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", dir+string(filepath.Separator)); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	files, err := readAll(dir, "", "updater*")
	if err != nil {
		return nil, err
	}
	files[0].mode = 0o755

	list, err := goTool("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}")
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(list)))) {
		module, source, _ := strings.Cut(strings.TrimSpace(line), " ")
		licences, err := readAll(source, "licenses/"+module, "LICEN[CS]E*", "NOTICE*")
		if err != nil {
			return nil, err
		}
		files = append(files, licences...)
	}
	return files, nil
}
