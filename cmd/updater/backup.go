package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/gibbs/stream"
)

func init() { register("backup", "Save all that the models have learnt in a file.", &backupCmd{}) }

type backupCmd struct {
	File string `arg:"" predictor:"file" help:"Where to write. A file that is there is replaced once the backup is complete."`
	storeFlags
}

func (*backupCmd) Help() string {
	return `The service may be running or stopped. The file holds every model's checkpoint and history, but not the input or the events.

Examples:

  updater backup gibbs.zip
  updater backup gibbs.zip --nats nats://a:4222`
}

func (c *backupCmd) Run(ctx context.Context) error {
	file, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	var copies []stream.Copy
	buffered := bufio.NewWriterSize(file, 1<<20)
	err = c.with(func(store *openStore) (err error) {
		copies, err = stream.Backup(ctx, store.js, buffered)
		return err
	})
	if err = errors.Join(err, buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), c.File); err != nil {
		return err
	}
	for _, saved := range copies {
		fmt.Printf("saved model %s, %s\n", saved.Model, describeCopy(saved))
		if saved.Uncovered > 0 {
			fmt.Printf("  it lacks %s that no checkpoint covers yet\n", plural(int(saved.Uncovered), "later message"))
		}
	}
	return nil
}

func describeCopy(c stream.Copy) string {
	if c.Until.IsZero() {
		return "which has read nothing"
	}
	return "with its input up to " + c.Until.UTC().Format(time.RFC3339)
}
