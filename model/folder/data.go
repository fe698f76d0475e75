package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/gibbs/particles"
)

const dataPrefix = "gibbs-data-"

// A dataFile holds states and history, end to end. It only grows, so what a manifest names never changes.
// Both carry checksums of their own.
type dataFile struct {
	file       *os.File
	dir        string
	generation int // In its name. Each rewrite has the next.
	length     int64
	readOnly   bool
	syncErr    error // Lasts, since the system may drop what it failed to write and not say so again.
}

// An extent is a place in a dataFile.
type extent struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`

	held      []byte // In place of Offset, if the file is only read.
	forgotten bool
}

func dataName(generation int) string { return dataPrefix + strconv.Itoa(generation) }

func openData(dir string, generation int, length int64, flag int) (*dataFile, error) {
	file, err := os.OpenFile(filepath.Join(dir, dataName(generation)), flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", particles.ErrCorrupt, dataName(generation))
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() < length {
		err = fmt.Errorf("%w: %s is cut short", particles.ErrCorrupt, dataName(generation))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &dataFile{file: file, dir: dir, generation: generation, length: length, readOnly: flag == os.O_RDONLY}, nil
}

func openToRead(dir string, generation int, length int64) (*dataFile, error) {
	return openData(dir, generation, length, os.O_RDONLY)
}

// openToAppend cuts off whatever was written after the last save.
func openToAppend(dir string, generation int, length int64) (*dataFile, error) {
	flag := os.O_RDWR
	if length == 0 {
		flag |= os.O_CREATE
	}
	d, err := openData(dir, generation, length, flag)
	if err != nil {
		return nil, err
	}
	if err := d.file.Truncate(length); err != nil {
		return nil, errors.Join(err, d.file.Close())
	}
	return d, nil
}

func (d *dataFile) append(data []byte) (*extent, error) {
	e := &extent{Offset: d.length, Size: int64(len(data))}
	if d.readOnly {
		e.held = slices.Clone(data)
		return e, nil
	}
	if _, err := d.file.WriteAt(data, e.Offset); err != nil {
		return nil, err
	}
	d.length += e.Size
	return e, nil
}

// read appends an extent to buf[:0].
func (d *dataFile) read(e *extent, buf []byte) ([]byte, error) {
	if e.held != nil {
		return append(buf[:0], e.held...), nil
	}
	buf = slices.Grow(buf[:0], int(e.Size))[:e.Size]
	_, err := d.file.ReadAt(buf, e.Offset)
	return buf, err
}

func (d *dataFile) sync() error {
	if d.syncErr == nil {
		d.syncErr = d.file.Sync()
	}
	return d.syncErr
}

// rewrite moves these extents to a new file, which it returns. After an error it returns d, unchanged.
func (d *dataFile) rewrite(extents []*extent) (*dataFile, error) {
	if d.syncErr != nil {
		return d, d.syncErr
	}
	next, err := openToAppend(d.dir, d.generation+1, 0)
	if err != nil {
		return d, err
	}
	moved := make([]*extent, len(extents))
	var buf []byte
	for i, e := range extents {
		if buf, err = d.read(e, buf); err == nil {
			moved[i], err = next.append(buf)
		}
		if err != nil {
			return d, errors.Join(err, next.file.Close(), os.Remove(next.file.Name()))
		}
	}
	for i, e := range extents {
		e.Offset = moved[i].Offset
	}
	return next, d.file.Close()
}

// removeOthers deletes the folder's other data files. One that Windows keeps for a reader goes next time.
func (d *dataFile) removeOthers() {
	entries, _ := os.ReadDir(d.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), dataPrefix) && entry.Name() != dataName(d.generation) {
			_ = os.Remove(filepath.Join(d.dir, entry.Name()))
		}
	}
}
