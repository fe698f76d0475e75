package main

import (
	"fmt"
	"os"
	"strings"

	"example.com/gibbs/cmd/updater/internal/config"
)

func init() { register("check", "Validate a config.", &checkCmd{}) }

type checkCmd struct {
	Config string `short:"c" required:"" placeholder:"FILE" predictor:"file" help:"The config to check."`
}

func (checkCmd) Help() string {
	return `Lists what each model reads and estimates, or names the first mistake with its line and exits with status 1.
Models that need more memory than this machine or container has are refused too.

Example:

  updater check --config models.yaml`
}

func (c checkCmd) Run() error {
	specs, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	if _, err := planMemory(specs, 0, usableMemory(), 0); err != nil {
		return err
	}
	table := newTable(os.Stdout)
	fmt.Fprintf(table, "%s is valid.\n\nmodel\tloss\treads\testimates\n", c.Config)
	for _, spec := range specs {
		d, err := spec.Describe()
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", d.Name, d.Loss, strings.Join(d.Fields, ", "), strings.Join(d.Parameters, ", "))
	}
	return table.Flush()
}
