package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/alecthomas/kong"
)

// version is set for a release with -ldflags "-X main.version=v1.2.3".
var version string

func init() { register("version", "Print the version.", &versionCmd{}) }

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Printf("updater %s (%s, %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

type versionFlag bool

// BeforeReset runs before kong asks for a command or its required flags.
func (versionFlag) BeforeReset(app *kong.Kong) error {
	if err := (versionCmd{}).Run(); err != nil {
		return err
	}
	app.Exit(0)
	return nil
}

// buildVersion is the release's version, or else the one that the Go toolchain stamped.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
