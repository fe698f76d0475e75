//go:build unix

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"example.com/gibbs/config"
)

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not on PATH", name)
	}
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestAlertRulesPassTheirTests(t *testing.T) {
	needProgram(t, "promtool")
	const dir = "../../deploy/prometheus/"
	for _, args := range [][]string{{"check", "config", dir + "prometheus.yml"}, {"test", "rules", dir + "alerts_test.yml"}} {
		if out, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
	tests := readText(t, dir+"alerts_test.yml")
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(readText(t, dir+"alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") {
			t.Errorf("no test makes %s fire", alert[1])
		}
	}
}

func TestDeploymentFilesUseRealFlags(t *testing.T) {
	var commands [][]string
	for file, place := range map[string]string{
		"compose.yaml":               "$.services.updater.command",
		"kubernetes/deployment.yaml": "$.spec.template.spec.containers[0].args",
	} {
		path, err := yaml.PathString(place)
		must(t, err)
		var args []string
		must(t, path.Read(strings.NewReader(readText(t, "../../deploy/"+file)), &args))
		commands = append(commands, args)
	}
	for _, line := range regexp.MustCompile(`(?m)^Exec\w+=\S+/updater (.*)$`).FindAllStringSubmatch(readText(t, "../../deploy/systemd/updater.service"), -1) {
		commands = append(commands, strings.Fields(line[1]))
	}
	if len(commands) != 4 {
		t.Errorf("found the commands %q", commands)
	}
	for _, args := range commands {
		if _, err := newParser(t.Context()).Parse(args); err != nil {
			t.Errorf("updater %s: %v", args, err)
		}
	}
	_, err := config.Load("../../deploy/kubernetes/models.yaml")
	must(t, err)
}
