package folder_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"example.com/gibbs/model"
	"example.com/gibbs/model/folder"
	"example.com/gibbs/particles"
)

// median keeps its past rows, and under the half-life deletes them again.
var median = model.Spec{Name: "median", Loss: "quantile", Target: "y", Particles: 32, Alpha: 1, HalfLifeRows: 500, Priors: map[string]string{"*": "normal(0, 10)"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, open func(string) (*folder.Folder, error), dir string) (*folder.Folder, *model.Set) {
	t.Helper()
	f, err := open(dir)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	set, err := f.Start(median, model.OnDemand())
	must(t, err)
	return f, set
}

const lotRows = 10_000

// feed ingests a lot of rows, and does not wait for them to be learnt.
func feed(t *testing.T, set *model.Set, lot int) {
	rng := rand.New(rand.NewPCG(uint64(lot), 1))
	var data []byte
	for range lotRows {
		data = fmt.Appendln(data, rng.NormFloat64())
	}
	must(t, set.Ingest(t.Context(), model.Message{Data: data}))
}

func parameters(t *testing.T, set *model.Set) string {
	t.Helper()
	must(t, set.Flush(t.Context()))
	answer := set.Answers()[0]
	return fmt.Sprint(answer.N, answer.Parameters, answer.Flags)
}

func folderBytes(t *testing.T, dir string) (size int64) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		size += info.Size()
	}
	return size
}

func TestResumingEqualsAnUnbrokenRunAndTheFolderStaysSmall(t *testing.T) {
	unbroken, err := model.New(median, model.OnDemand())
	must(t, err)
	defer unbroken.Close()
	dir := t.TempDir()
	const lots = 16
	for lot := range lots {
		feed(t, unbroken, lot)
		f, set := start(t, folder.Open, dir)
		if feed(t, set, lot); lot%2 == 0 {
			must(t, set.Flush(t.Context()))
		}
		must(t, f.Save())
		feed(t, set, -1) // Lost, as in a crash.
		must(t, cmp.Or(set.Flush(t.Context()), f.Close()))
	}
	_, set := start(t, folder.Read, dir)
	if got, want := parameters(t, set), parameters(t, unbroken); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	must(t, func() error { f, _ := start(t, folder.Open, dir); return f.Close() }())
	if size := folderBytes(t, dir); size > 8*lots*lotRows*2/3 {
		t.Errorf("the folder has %d bytes, though most rows have been forgotten", size)
	}
}

// A save appends data, writes a new manifest beside the old, and renames it. This stops it at each stage.
func TestACrashDuringASaveLeavesTheOneBefore(t *testing.T) {
	dir, before := t.TempDir(), t.TempDir()
	f, set := start(t, folder.Open, dir)
	feed(t, set, 0)
	want := parameters(t, set)
	must(t, cmp.Or(f.Save(), os.CopyFS(before, os.DirFS(dir))))
	reader, early := start(t, folder.Read, dir)
	feed(t, set, 1)
	next := parameters(t, set)
	must(t, f.Save())
	if got := parameters(t, early); got != want || reader.Save() == nil {
		t.Errorf("a reader got %s, want %s, or could save", got, want)
	}

	written, _ := filepath.Glob(filepath.Join(dir, "gibbs-*"))
	for _, share := range []float64{0, 0.5, 1} {
		crashed := t.TempDir()
		must(t, os.CopyFS(crashed, os.DirFS(before)))
		for _, path := range written {
			name := strings.Replace(filepath.Base(path), "manifest", "manifest.new", 1)
			old, _ := os.ReadFile(filepath.Join(crashed, name))
			data, err := os.ReadFile(path)
			if must(t, err); !bytes.HasPrefix(data, old) {
				t.Fatalf("%s was changed in place", name)
			}
			must(t, os.WriteFile(filepath.Join(crashed, name), data[:len(old)+int(share*float64(len(data)-len(old)))], 0o600))
		}
		f, set := start(t, folder.Open, crashed)
		got := parameters(t, set)
		feed(t, set, 1)
		if gotNext := parameters(t, set); got != want || gotNext != next {
			t.Errorf("stopped at %v: got %s and then %s, want %s and %s", share, got, gotNext, want, next)
		}
		must(t, f.Save())
	}
}

func TestWhatCannotBeOpenedIsNamed(t *testing.T) {
	dir := t.TempDir()
	f, set := start(t, folder.Open, dir)
	feed(t, set, 0)
	if _, err := folder.Open(dir); !errors.Is(err, folder.ErrLocked) {
		t.Errorf("opened twice: %v", err)
	}
	if must(t, cmp.Or(f.Save(), f.Close())); !reflect.DeepEqual(f.Models(), []string{"median"}) {
		t.Errorf("it holds %v", f.Models())
	}
	data, _ := filepath.Glob(filepath.Join(dir, "gibbs-data-*"))
	for _, c := range []struct {
		file   string
		change func([]byte) []byte
		want   error
	}{
		{"gibbs-manifest", func(b []byte) []byte { return bytes.Replace(b, []byte("median"), []byte("medium"), 1) }, particles.ErrCorrupt},
		{"gibbs-manifest", func([]byte) []byte { return nil }, particles.ErrCorrupt},
		{"gibbs-manifest", func(b []byte) []byte { return bytes.Replace(b, []byte("state 1"), []byte("state 2"), 1) }, particles.ErrNewer},
		{filepath.Base(data[0]), func(b []byte) []byte { return b[:1] }, particles.ErrCorrupt},
	} {
		changed := t.TempDir()
		must(t, os.CopyFS(changed, os.DirFS(dir)))
		content, err := os.ReadFile(filepath.Join(dir, c.file))
		must(t, cmp.Or(err, os.WriteFile(filepath.Join(changed, c.file), c.change(content), 0o600)))
		if _, err := folder.Open(changed); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.file, err, c.want)
		}
	}
}

// The sample was saved by updater fit, from the numbers 1 to 9.
func TestTheFirstFormatOpens(t *testing.T) {
	_, set := start(t, folder.Read, "testdata/format1")
	must(t, set.Flush(t.Context()))
	answer, err := model.Ask[model.Posterior](t.Context(), set, model.Query{})
	if must(t, err); answer.N != 9 || answer.Parameters[0].Q05 > 5 || answer.Parameters[0].Q95 < 5 || answer.Parameters[0].SD > 2 {
		t.Errorf("got %d rows and %v", answer.N, answer.Parameters)
	}
}
