// Package config reads the YAML file that describes models. It is strict, and
// reports each mistake as one line that starts with the file's name and line.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/gibbs/model"
)

const maxBytes = 1 << 20

// Load reads and checks the config file at path.
func Load(path string) ([]model.Spec, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse checks a config and returns its models, of which there is at least one.
// The name stands for the file in errors.
func Parse(name string, data []byte) ([]model.Spec, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: over 1 MiB, the limit for a config", name)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	specs, err := readModels(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return specs, nil
}

func readModels(data []byte) (specs []model.Spec, err error) {
	root, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	firstLine := map[string]int{}
	readList := func(models setting) error {
		if models.shape != list {
			return models.errorf(`want a list, in which each model starts with "- name:"`)
		}
		for _, item := range models.items {
			spec, line, err := readModel(item)
			if err != nil {
				return err
			}
			if first, taken := firstLine[spec.Name]; taken {
				return errorAt(line, "name: %q is taken by the model on line %d", spec.Name, first)
			}
			specs, firstLine[spec.Name] = append(specs, spec), line
		}
		return nil
	}
	if root.shape == mapping {
		err = group(map[string]reader{"models": readList})(setting{root, "", root.line, map[string]int{}})
	}
	if err == nil && len(specs) == 0 {
		err = errorAt(root.line, `no models: a config is "models:" and a list of them`)
	}
	return specs, err
}

// readModel returns one checked model, and the line of its name.
func readModel(n *node) (model.Spec, int, error) {
	spec, lines := model.Spec{Seed: 1}, map[string]int{}
	if err := settings(&spec)(setting{n, "", n.line, lines}); err != nil {
		return spec, 0, err
	}
	err := spec.Check()
	if mistake, ok := errors.AsType[*model.SpecError](err); ok {
		// A setting that is missing is reported on the line of what should hold it.
		line := n.line
		for name := mistake.Setting; name != ""; name = name[:max(strings.LastIndexByte(name, '.'), 0)] {
			if at, found := lines[name]; found {
				line = at
				break
			}
		}
		err = errorAt(line, "%v", mistake)
	}
	return spec, lines["name"], err
}

func settings(s *model.Spec) reader {
	return group(map[string]reader{
		"name":       one(&s.Name, text),
		"loss":       one(&s.Loss, text),
		"target":     one(&s.Target, text),
		"features":   listOf(&s.Features, text),
		"categories": listOf(&s.Categories, text),
		"trials":     one(&s.Trials, text),
		"weight":     one(&s.Weight, text),
		"cluster":    one(&s.Cluster, text),
		"exposure":   one(&s.Exposure, text),
		"formula":    one(&s.Formula, text),
		"likelihood": one(&s.Likelihood, truth),
		"tau":        one(&s.Tau, positive),
		"delta":      one(&s.Delta, positive),
		"df":         one(&s.DF, positive),
		"expr":       one(&s.Expr, text),

		"priors":    mapOf(&s.Priors, text),
		"alpha":     one(&s.Alpha, alpha),
		"particles": one(&s.Particles, count),
		"seed":      one(&s.Seed, seed),

		"subject": one(&s.Subject, text),
		"where":   one(&s.Where, text),
		"derive":  mapOf(&s.Derive, text),
		"key":     listOf(&s.Key, text),
		"time":    one(&s.Time, text),

		"partition_streams": one(&s.PartitionStreams, truth),
		"from_now":          one(&s.FromNow, truth),
		"max_keys":          one(&s.MaxKeys, count),
		"max_exported_keys": one(&s.MaxExportedKeys, count),
		"key_ttl":           one(&s.KeyTTL, duration),
		"partitions":        one(&s.Partitions, count),
		"half_life": func(value setting) error {
			if _, err := number(value.text); err == nil {
				return one(&s.HalfLifeRows, positive)(value)
			}
			return one(&s.HalfLife, duration)(value)
		},
		"window": func(value setting) error {
			if s.AutoWindow = value.text == "auto"; s.AutoWindow {
				return nil
			} else if _, err := number(value.text); err == nil {
				return one(&s.WindowRows, count)(value)
			}
			return one(&s.Window, windowLength)(value)
		},
		"surprise": one(&s.Surprise, positive),

		"monitor": group(map[string]reader{
			"epsilon":    listOf(&s.Monitor.Epsilon, positive),
			"rho":        one(&s.Monitor.Rho, positive),
			"confidence": one(&s.Monitor.Confidence, positive),
			"reference":  mapOf(&s.Monitor.Reference, number),
		}),
		"report": mapOf(&s.Report, text),
		"watch":  mapOf(&s.Watch, text),
		"compare": func(value setting) error {
			s.Compare = &model.CompareSpec{}
			return group(map[string]reader{
				"parameter": one(&s.Compare.Parameter, text),
				"category":  one(&s.Compare.Category, text),
				"best":      one(&s.Compare.Best, text),
				"baseline":  one(&s.Compare.Baseline, text),
				"within":    listOf(&s.Compare.Within, text),
				"margin":    one(&s.Compare.Margin, positive),
			})(value)
		},
	})
}
