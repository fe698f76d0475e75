package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/gibbs/stream"
)

func init() { register("restore", "Put a backup's models in a store.", &restoreCmd{}) }

type restoreCmd struct {
	File      string   `arg:"" predictor:"file" help:"What backup wrote."`
	Replicas  int      `placeholder:"N" help:"As given to serve."`
	StateSize byteSize `placeholder:"SIZE" help:"As given to serve."`
	storeFlags
}

func (*restoreCmd) Help() string {
	return `Run it before the service. The folder or server may be new. A model that already has state there is left alone.

Examples:

  updater restore gibbs.zip --data /var/lib/updater
  updater restore gibbs.zip --nats nats://a:4222 --replicas 3`
}

func (c *restoreCmd) Run(ctx context.Context) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c.mayBeNew = true
	return c.with(func(store *openStore) error {
		copies, err := stream.Restore(ctx, store.js, stream.Config{Replicas: c.Replicas, StateBytes: int64(c.StateSize)}, file, info.Size())
		restored := false
		for _, m := range copies {
			if restored = restored || !m.Skipped; m.Skipped {
				fmt.Printf("left model %s alone, as it already has state\n", m.Model)
			} else {
				fmt.Printf("restored model %s, %s\n", m.Model, describeCopy(m))
			}
		}
		if err != nil {
			return fmt.Errorf("restoring %s: %w", c.File, err)
		} else if !restored {
			return errors.New(`nothing was restored; to replace a model, stop the service and run "updater reset MODEL" first`)
		}
		return nil
	})
}
