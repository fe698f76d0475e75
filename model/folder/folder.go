// Package folder keeps models in a folder, so that they outlast the process. It is what
// "updater fit --state" uses, and each opens what the other has saved.
//
// [Open] a folder, [Folder.Start] each model in it, and call [Folder.Save] as often as you cannot
// afford to lose rows. A crash, even in the middle of a save, leaves every model as of one and the same save.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"example.com/gibbs/model"
)

// ErrLocked means that a live process has the folder open to write.
var ErrLocked = errors.New("another process is using it")

// A Folder holds the saved state of any number of models. It is safe for concurrent use.
type Folder struct {
	path string
	lock *flock.Flock // Nil if it is only read.

	saving sync.Mutex // Guards sets, and serialises saves.
	sets   map[string]*model.Set

	mu     sync.Mutex // Guards data and models.
	data   *dataFile
	models map[string]*savedModel
}

// Open takes the folder at path for this process alone, and creates it if need be. The caller must Close it.
// The error matches [ErrLocked], or as that of [model.New] says that the state is damaged or too new.
func Open(path string) (*Folder, error) {
	f := &Folder{path: path, lock: flock.New(filepath.Join(path, "lock")), sets: map[string]*model.Set{}}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, f.named(err)
	}
	if held, err := f.lock.TryLock(); !held {
		return nil, f.named(cmp.Or(err, ErrLocked))
	}
	m, err := readManifest(path)
	if errors.Is(err, fs.ErrNotExist) {
		m, err = manifest{Models: map[string]*savedModel{}}, nil
	}
	if err == nil {
		f.models = m.Models
		f.data, err = openToAppend(path, m.Generation, m.Length)
	}
	if err != nil {
		return nil, f.named(errors.Join(err, f.lock.Unlock()))
	}
	f.data.removeOthers()
	return f, nil
}

// Read opens the folder as it was last saved, to answer queries. It writes nothing there,
// so it needs no lock, and another process may go on saving. The caller must Close it.
func Read(path string) (*Folder, error) {
	f := &Folder{path: path, sets: map[string]*model.Set{}}
	for tried := -1; ; {
		m, err := readManifest(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, f.named(fmt.Errorf("nothing has been saved there: %w", fs.ErrNotExist))
		} else if err != nil {
			return nil, f.named(err)
		}
		f.models = m.Models
		if f.data, err = openToRead(path, m.Generation, m.Length); err == nil {
			return f, nil
		} else if m.Generation == tried { // Else a writer may just have moved on to a new file.
			return nil, f.named(err)
		}
		tried = m.Generation
	}
}

func (f *Folder) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state folder %s: %w", f.path, err)
}

// Models returns the names of the models that have been saved, sorted.
func (f *Folder) Models() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.models)), func(name string) bool { return f.models[name].Index == nil })
}

// Start is [model.New] for a model that carries on from what the folder holds under its name, if anything.
// The folder closes the Set. A model may be started once.
func (f *Folder) Start(spec model.Spec, options ...model.Option) (*model.Set, error) {
	f.saving.Lock()
	defer f.saving.Unlock()
	if f.sets[spec.Name] != nil {
		return nil, f.named(fmt.Errorf("model %s has been started already", spec.Name))
	}
	f.mu.Lock()
	saved := cmp.Or(f.models[spec.Name], &savedModel{Keys: map[uint64]*savedKey{}})
	f.models[spec.Name] = saved
	f.mu.Unlock()
	set, err := model.New(spec, append(slices.Clip(options), model.WithStorage(storage{f, saved}, saved.Index))...)
	if err != nil {
		return nil, f.named(fmt.Errorf("model %s: %w", spec.Name, err))
	}
	f.sets[spec.Name] = set
	return set, nil
}

// Save makes every row ingested so far, by every model, last through a crash or a power cut.
// Models go on learning and answering meanwhile. After an error the previous save still stands.
func (f *Folder) Save() error {
	f.saving.Lock()
	defer f.saving.Unlock()
	if f.lock == nil {
		return f.named(errors.New("it is not open to write"))
	}
	for name, set := range f.sets {
		if err := f.cut(set, f.models[name]); err != nil {
			return f.named(err)
		}
	}
	return f.named(f.commit())
}

// cut appends what has changed in a model. It counts once a manifest names it.
func (f *Folder) cut(set *model.Set, saved *savedModel) error {
	if err := set.Err(); err != nil {
		return err
	}
	f.mu.Lock()
	forgotten := saved.forgotten() // No state that is saved from here on needs these.
	f.mu.Unlock()
	cut := set.Cut(storage{f, saved}.save)
	if err := cut.Wait(context.Background()); err != nil { // To give up would lose track of what has changed.
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	saved.Index = cut.Index
	saved.drop(cut.Dropped, forgotten)
	return nil
}

// commit syncs the data, and then replaces the manifest.
func (f *Folder) commit() error {
	f.mu.Lock()
	err := f.compact()
	data := f.data
	encoded, encodeErr := manifest{Generation: data.generation, Length: data.length, Models: f.models}.encode()
	f.mu.Unlock()
	if err := cmp.Or(err, encodeErr, data.sync()); err != nil {
		return err
	}
	if err := writeManifest(f.path, encoded); err != nil {
		return err
	}
	data.removeOthers()
	return nil
}

// compact moves what is still needed to a new data file, once that is under half of the old. It needs f.mu.
func (f *Folder) compact() (err error) {
	var live []*extent
	var size int64
	for _, m := range f.models {
		for e := range m.extents {
			live, size = append(live, e), size+e.Size
		}
	}
	if 2*size < f.data.length {
		f.data, err = f.data.rewrite(live)
	}
	return err
}

// Close closes the models and frees the folder. It does not save.
func (f *Folder) Close() (err error) {
	f.saving.Lock()
	defer f.saving.Unlock()
	for _, set := range f.sets {
		err = errors.Join(err, set.Close())
	}
	if err = errors.Join(err, f.data.file.Close()); f.lock != nil {
		err = errors.Join(err, f.lock.Unlock())
		f.lock = nil
	}
	return f.named(err)
}
