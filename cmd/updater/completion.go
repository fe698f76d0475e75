package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"example.com/gibbs/model"
)

func init() { register("completion", "Print the shell code for tab completion.", &completionCmd{}) }

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (completionCmd) Help() string {
	return `Add one of these to the shell's start-up file:

  source <(updater completion bash)
  source <(updater completion zsh)
  updater completion fish | source`
}

// completionScripts have the shell run updater with the line so far in COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -o default -C updater updater",
	"zsh":  "autoload -U +X compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\ncomplete -C updater updater",
	"fish": `complete -c updater -f -a '(COMP_LINE=(commandline -cp) updater)'`,
}

func (c completionCmd) Run() error {
	_, err := fmt.Println(completionScripts[c.Shell])
	return err
}

// answerCompletion prints the candidates and exits, if it is a shell that asks.
func answerCompletion(parser *kong.Kong) {
	if os.Getenv("COMP_LINE") != "" {
		kongplete.Complete(parser, kongplete.WithPredictors(map[string]complete.Predictor{
			"file": complete.PredictFiles("*"),
			"dir":  complete.PredictDirs("*"),
			"loss": complete.PredictSet(model.Losses()...),
		}))
	}
}
