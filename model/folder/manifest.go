package folder

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"runtime"

	"example.com/gibbs/particles"
)

// The manifest's file is one line of heading, with the format's version and the CRC-32 of the rest, and then JSON.
const (
	manifestName  = "gibbs-manifest"
	headingFormat = "gibbs state %d %08x\n"
	formatVersion = 1
)

// A manifest says what a folder holds. To replace it is to save.
type manifest struct {
	Generation int                    `json:"generation"` // Of the data file,
	Length     int64                  `json:"length"`     // and how much of that counts.
	Models     map[string]*savedModel `json:"models"`
}

func (m manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	return append(fmt.Appendf(nil, headingFormat, formatVersion, crc32.ChecksumIEEE(body)), body...), err
}

func readManifest(dir string) (m manifest, _ error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return m, err
	}
	var version, checksum uint32
	_, body, _ := bytes.Cut(data, []byte("\n"))
	if _, err := fmt.Fscanf(bytes.NewReader(data), headingFormat, &version, &checksum); err == nil && version > formatVersion {
		return m, fmt.Errorf("%w: it has format %d, and this release reads up to format %d", particles.ErrNewer, version, formatVersion)
	} else if err != nil || checksum != crc32.ChecksumIEEE(body) || json.Unmarshal(body, &m) != nil {
		return m, fmt.Errorf("%w: %s fails its checksum", particles.ErrCorrupt, manifestName)
	}
	for _, saved := range m.Models { // A key that began during a save may have history, but is not part of that save.
		maps.DeleteFunc(saved.Keys, func(_ uint64, k *savedKey) bool { return k.State == nil })
	}
	return m, nil
}

// writeManifest replaces the manifest whole or not at all.
func writeManifest(dir string, data []byte) error {
	path := filepath.Join(dir, manifestName)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close(), syncDir(dir)); err != nil { // The data file's name must last before a manifest has it.
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // It cannot sync a folder.
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
