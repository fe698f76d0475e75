package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/gibbs/config"
	"example.com/gibbs/internal/cores"
	"example.com/gibbs/model"
	"example.com/gibbs/model/folder"
	"example.com/gibbs/particles"
)

// stateFlags point a query at what fit has saved, in place of the service.
type stateFlags struct {
	Config string `group:"With no service:" short:"c" and:"state" placeholder:"FILE" predictor:"file" help:"The models."`
	State  string `group:"With no service:" and:"state" placeholder:"PATH" predictor:"file" help:"Answer from the folder that fit --state has saved."`
}

// openState returns a session that answers for one model from the saved state.
func (f stateFlags) openState(ctx context.Context, name string) (*session, error) {
	specs, err := config.Load(f.Config)
	if err != nil {
		return nil, err
	}
	if specs, err = chooseModel(specs, name, f.Config); err != nil {
		return nil, err
	}
	memory, err := useMemory(specs, 0, cores.Count())
	if err != nil {
		return nil, err
	}
	state, err := folder.Read(f.State)
	if err != nil {
		return nil, err
	}
	if saved := state.Models(); !slices.Contains(saved, name) {
		return nil, errors.Join(fmt.Errorf("%s has no model %q; it has %s", f.State, name, strings.Join(saved, ", ")), state.Close())
	}
	set, err := state.Start(specs[0], model.OnDemand(), model.WithMemory(int64(memory)))
	if err == nil {
		err = set.Flush(ctx)
	}
	if err != nil {
		return nil, errors.Join(withRemedy(err), state.Close())
	}
	answer := func(ctx context.Context, _ string, q model.Query) ([]byte, error) { return set.Answer(ctx, q) }
	return &session{answer: answer, close: func() { state.Close() }}, nil
}

// withRemedy adds what to do about a state that was saved under other settings.
func withRemedy(err error) error {
	if errors.Is(err, particles.ErrMismatch) {
		return fmt.Errorf("%w; put the setting back, or fit all the rows again into a new folder", err)
	}
	return err
}

// chooseModel returns the model with this name, or all if that is empty.
func chooseModel(specs []model.Spec, name, path string) ([]model.Spec, error) {
	var names []string
	for i, spec := range specs {
		if names = append(names, spec.Name); spec.Name == name {
			return specs[i : i+1], nil
		}
	}
	if name != "" {
		return nil, usagef("%s has no model %q; it has %s", path, name, strings.Join(names, ", "))
	}
	return specs, nil
}
