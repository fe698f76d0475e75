package model_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAProgramThatEmbedsAModelLinksNeitherPrometheusNorNATS(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	for path := range strings.Lines(string(imports)) {
		if strings.Contains(path, "prometheus") || strings.Contains(path, "nats-io") {
			t.Errorf("model depends on %s", path)
		}
	}
}
