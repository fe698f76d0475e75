//go:build unix

package broker

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// giveBack gives root's files in a folder to the folder's owner, if this process is root. Running as that
// owner would not do: systemd keeps a dynamic user's folder below one that only root may enter.
func giveBack(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	root, err := os.OpenRoot(path) // No symbolic link leads out of it.
	if err != nil {
		return unlessGone(err)
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return nil
	}
	return fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return unlessGone(err)
		}
		info, err := root.Lstat(name)
		if err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 {
			err = root.Lchown(name, int(owner.Uid), int(owner.Gid))
		}
		return unlessGone(err)
	})
}

// checkAccess refuses a store that holds a file which this process may not read and write.
// The server would start without the stream that the file belongs to.
func checkAccess(store string) error {
	return filepath.WalkDir(store, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = unix.Access(path, unix.R_OK|unix.W_OK)
		}
		if os.IsPermission(err) {
			return fmt.Errorf(`this user may not read and write %s; give the folder's files to the service's user, with "chown -R"`, path)
		}
		return unlessGone(err)
	})
}
