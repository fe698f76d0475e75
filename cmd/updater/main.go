// Command updater keeps Bayesian posteriors up to date, from a stream of
// observations over NATS or from a file. Each command has a file of its own.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"example.com/gibbs/model"
)

const description = `Keeps a posterior up to date while observations stream in, for any loss, and says how far to trust it.

Try "updater demo", or start from a file of your own with "updater init".`

// sections lays out the list of commands in the help.
var sections = []struct {
	title string
	names []string
}{
	{"Start", []string{"demo", "init", "check", "fit"}},
	{"Run", []string{"serve", "publish", "forget", "reset", "backup", "restore"}},
	{"Ask", []string{"get", "draw", "predict", "levels", "compare", "keys", "events"}},
	{"Other", []string{"completion", "version"}},
}

type command struct {
	name   string
	rank   int
	option kong.Option
}

var commands []command

// register adds a command: a pointer to a struct of kong flags with a Run method.
func register(name, summary string, flags any) {
	for i, section := range sections {
		if j := slices.Index(section.names, name); j >= 0 {
			option := kong.DynamicCommand(name, summary, section.title+":", flags)
			commands = append(commands, command{name, 100*i + j, option})
			return
		}
	}
	panic("no section of the help lists the command " + name)
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	delayFirstCollection()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	err := run(ctx, os.Args[1:])
	if err == nil {
		return
	}
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "updater:", oneLine(err))
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

// oneLine words an error for the user. It may quote a misplaced URL, but never the credentials in it.
func oneLine(err error) string {
	line := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; ")
	return regexp.MustCompile(`://.*@`).ReplaceAllString(line, "://")
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	parser := newParser(ctx, args[0])
	answerCompletion(parser)
	parsed, err := parser.Parse(args)
	if err != nil {
		help := "updater"
		if failure := new(kong.ParseError); errors.As(err, &failure) && failure.Context.Selected() != nil {
			help += " " + failure.Context.Selected().Name
		}
		return usagef("%w (see %s --help)", err, help)
	}
	return parsed.Run()
}

// newParser knows just the named commands, which starts faster, or all if none is named.
func newParser(ctx context.Context, names ...string) *kong.Kong {
	var global struct {
		Version versionFlag `help:"Print the version."`
	}
	options := []kong.Option{
		kong.Name("updater"),
		kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 100}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Vars{"losses": strings.Join(model.Losses(), ", "), "data": defaultData},
	}
	slices.SortFunc(commands, func(a, b command) int { return cmp.Compare(a.rank, b.rank) })
	named := func(c command) bool { return slices.Contains(names, c.name) }
	all := !slices.ContainsFunc(commands, named)
	for _, c := range commands {
		if all || named(c) {
			options = append(options, c.option)
		}
	}
	return kong.Must(&global, options...)
}
