package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"
)

func TestManualHoldsAllOfDocs(t *testing.T) {
	t.Chdir("../..")
	files, err := readManual()
	if err != nil {
		t.Fatal(err)
	}
	err = fs.WalkDir(os.DirFS("."), "docs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.ContainsFunc(files, func(f file) bool { return f.name == name }) {
			t.Errorf("a release would lack %s", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestArchivesKeepTheProgramExecutable(t *testing.T) {
	program := []file{{"updater", 0o755, []byte("code")}}
	check := func(name string, mode fs.FileMode, content io.Reader) {
		if data := must(io.ReadAll(content)); name != "v1/updater" || mode != 0o755 || string(data) != "code" {
			t.Errorf("unpacked %s with mode %v and content %q", name, mode, data)
		}
	}
	tarred := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(packTar("v1", program))))))
	header := must(tarred.Next())
	check(header.Name, header.FileInfo().Mode(), tarred)

	zipped := must(packZip("v1", program))
	entry := must(zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))).File[0]
	check(entry.Name, entry.Mode(), must(entry.Open()))
}
