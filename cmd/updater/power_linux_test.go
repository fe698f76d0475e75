package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var (
	powerCuts = flag.Int("power-cuts", 0, "how often TestPowerCuts cuts the power to each file system; it needs root, loop devices, mkfs.ext4 and mkfs.xfs")
	powerSync = flag.String("power-sync", "shared", "the --sync that TestPowerCuts gives the updater")
)

// TestPowerCuts runs an updater with its embedded server on a file system of its own, which
// again and again loses all that it had not written to its disk.
func TestPowerCuts(t *testing.T) {
	if *powerCuts == 0 {
		t.Skip("needs -power-cuts")
	}
	for _, kind := range []string{"ext4", "xfs"} {
		t.Run(kind, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(*faultSeed, 4))
			disk := newLoopDisk(t, kind)
			config, listen := writeFile(t, "models.yaml", faultModels), freeAddress(t)
			u := startUpdater(t, config, append(faultFlags, "--listen", listen, "--sync", *powerSync, "--data", filepath.Join(disk.mountPoint, "data"))...)
			u.awaitReady()
			js := connect(t, listen)
			finish := publishMessily(t, js)
			for range *powerCuts {
				u.awaitReady()
				time.Sleep(time.Duration(rng.Int64N(int64(2500 * time.Millisecond))))
				u.signal(syscall.SIGSTOP)
				disk.losePower()
				u.kill()
				disk.unmount()
				disk.mount()
				u.start()
			}
			rows := finish()
			auditLogs(t, u)
			compareWithFit(t, js, config, rows)
		})
	}
}

// A loopDisk is a file system in an image file.
type loopDisk struct {
	t                 *testing.T
	image, mountPoint string
}

func newLoopDisk(t *testing.T, kind string) *loopDisk {
	d := &loopDisk{t: t, image: writeFile(t, "disk", ""), mountPoint: t.TempDir()}
	must(t, os.Truncate(d.image, 4<<30))
	d.run("mkfs."+kind, "-q", d.image)
	d.mount()
	t.Cleanup(d.unmount)
	return d
}

func (d *loopDisk) mount()   { d.run("mount", "-o", "loop", d.image, d.mountPoint) }
func (d *loopDisk) unmount() { d.run("umount", d.mountPoint) }

func (d *loopDisk) run(name string, args ...string) {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		d.t.Fatal(fmt.Errorf("%s: %w: %s", name, err, out))
	}
}

// losePower shuts the file system down without writing its data or its journal.
func (d *loopDisk) losePower() {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, which is XFS_IOC_GOINGDOWN too.
	dir, err := os.Open(d.mountPoint)
	must(d.t, err)
	defer dir.Close()
	var inside, outside unix.Stat_t
	must(d.t, unix.Fstat(int(dir.Fd()), &inside))
	must(d.t, unix.Stat(filepath.Dir(d.mountPoint), &outside))
	if inside.Dev == outside.Dev {
		d.t.Fatal("the image is not mounted")
	}
	must(d.t, unix.IoctlSetPointerInt(int(dir.Fd()), shutdown, noLogFlush))
}
