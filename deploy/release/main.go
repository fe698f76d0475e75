// Command release builds one archive for each platform, and their checksums.
// Run it from the repository's root:
//
//	go run ./deploy/release -version v1.2.3 [linux/amd64 ...]
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	version := flag.String("version", "dev", "the version that the binary reports")
	out := flag.String("out", "dist", "the folder for the archives")
	flag.Parse()
	if flag.NArg() > 0 {
		platforms = flag.Args()
	}
	log.SetFlags(0)
	if err := release(*out, *version, platforms); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(out, version string, platforms []string) error {
	manual, err := readManual()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for i, platform := range platforms {
		goos, goarch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("%q is not a platform such as linux/amd64", platform)
		}
		log.Printf("building %s (%d of %d)", platform, i+1, len(platforms))
		program, err := build(goos, goarch, version)
		if err != nil {
			return err
		}
		folder := strings.Join([]string{"updater", version, goos, goarch}, "_")
		name, pack := folder+".tar.gz", packTar
		if goos == "windows" {
			name, pack = folder+".zip", packZip
		}
		archive, err := pack(folder, append(program, manual...))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}
