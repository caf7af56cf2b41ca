package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/internal/textfile"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const consoleHelp = `Type Lua: an expression shows its value, and an unfinished statement goes on over
more lines. Globals stay. self(), members() and send(to, chunk, ...) reach the group,
and rpc.call(member, "Service/Method", {name = value}) calls one of its methods.
  :members     list the members
  :on MEMBER   talk to one, by its number, name or address; ":on all" goes back to all
  :load FILE   run a file of this machine as one chunk
  :quit        leave, as Ctrl-D does
In the console of "rpcd run", or with --app-key:
  :add N [PROGRAM [ARGUMENT...]]   start N more processes, which end when the console does
  :stop MEMBER                     stop a process that this rpcd started, and do not restart it
Ctrl-C cancels what is running, or drops what is typed or, with nothing typed, leaves.`

// memberTimeout bounds each wait for the members, but not a chunk, whose calls have their own limits.
const memberTimeout = 30 * time.Second

// A console sends what is typed to members, and shows their answers.
type console struct {
	*screen
	node      *rpc.Node
	directory *directory
	crew      *crew    // nil unless it has the application's key
	shown     []member // as :members last listed them
	chosen    *member  // nil for all
}

func openConsole(key *rpc.Key, prompts bool) (*console, error) {
	node, err := rpc.NewNode(key)
	if err != nil {
		return nil, err
	}
	s, err := openScreen(prompts)
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return &console{screen: s, node: node, directory: &directory{node: node}}, nil
}

// openOwnConsole opens a console with the identity "console".
func openOwnConsole(appKey *rpc.Key, prompts bool) (*console, error) {
	key, err := appKey.Issue("console")
	if err != nil {
		return nil, fmt.Errorf("the console needs a key of its own, or a cluster key in --app-key: %w", err)
	}
	return openConsole(key, prompts)
}

// show prints a line of a process's output.
func (c *console) show(line spawn.Line) {
	to := c.out
	if line.Stderr {
		to = c.errors
	}
	printLabelled(to, line.Process.Name(), line.Text)
}

func (c *console) notify(text string) { fmt.Fprintln(c.errors, "rpcd:", text) }

func (c *console) close() {
	_ = c.node.Close()
	c.restore()
}

func (c *console) choose(ctx context.Context, which string) error {
	// A mere place in the list refers to the list as it was last shown, if it was.
	for _, m := range c.shown {
		if m.name == "" && m.number == which {
			c.chosen = &m
			return nil
		}
	}
	members, err := c.directory.list(ctx)
	if err != nil {
		return err
	}
	if which == "all" {
		c.chosen = nil
		return nil
	}
	m, err := find(members, which)
	if err == nil {
		c.chosen = &m
	}
	return err
}

// targets returns the chosen members. A process that has restarted is still the chosen one.
func (c *console) targets(ctx context.Context) ([]member, error) {
	if c.chosen != nil && c.chosen.name == "" {
		return []member{*c.chosen}, nil
	}
	members, err := c.directory.list(ctx)
	if err != nil || c.chosen == nil {
		return members, err
	}
	which := c.chosen.name
	if c.chosen.namesake {
		which = unpinned(c.chosen.addr)
	}
	m, err := find(members, which)
	return []member{m}, err
}

// prompt handles input until it ends or, unless a person is typing, until a failure.
func (c *console) prompt(ctx context.Context) error {
	if c.terminal != nil {
		fmt.Fprintln(c.out, `Lua 5.1. Type :help for help, and Ctrl-D to leave.`)
	}
	for {
		target := "all"
		if c.chosen != nil {
			target = c.chosen.label()
		}
		input, err := c.readInput(ctx, target)
		if err != nil {
			return unlessQuit(err)
		}
		if err := c.handle(ctx, input); err != nil {
			if c.terminal == nil || errors.Is(err, errQuit) {
				return unlessQuit(err)
			}
			if err.Error() != "" {
				fmt.Fprintln(c.errors, err)
			}
		}
	}
}

var errQuit = errors.New("the console was left")

func unlessQuit(err error) error {
	if errors.Is(err, errQuit) {
		return nil
	}
	return err
}

func (c *console) handle(ctx context.Context, input string) error {
	if c.terminal != nil {
		var release func()
		ctx, release = untilInterrupt(ctx)
		defer release()
	}
	if !strings.HasPrefix(input, ":") {
		return c.run(ctx, asChunk(input))
	}
	command := strings.Fields(input)[0]
	switch argument := strings.TrimSpace(input[len(command):]); {
	case command == ":quit":
		return errQuit
	case command == ":help":
		fmt.Fprintln(c.out, consoleHelp)
	case command == ":members":
		members, err := c.directory.list(ctx)
		if err != nil {
			return err
		}
		c.shown = members
		for _, m := range members {
			fmt.Fprintf(c.out, "%3s  %s\n", m.number, m.describe())
		}
	case command == ":on" && argument != "":
		return c.choose(ctx, argument)
	case (command == ":add" || command == ":stop") && c.crew == nil:
		return fmt.Errorf("%s needs the application's name and key: open the console with --app and --app-key", command)
	case command == ":add":
		return c.add(ctx, argument)
	case command == ":stop" && argument != "":
		return c.stop(ctx, argument)
	case command == ":load" && argument != "":
		if words, _ := splitWords(argument); len(words) == 1 && strings.ContainsAny(argument[:1], `"'`) {
			argument = words[0]
		}
		chunk, err := os.ReadFile(argument)
		if err != nil {
			return err
		}
		if err := textfile.Check(argument, chunk); err != nil {
			return err
		}
		return c.run(ctx, luatext.Plain(string(chunk)))
	default:
		return fmt.Errorf("the commands are :members, :on MEMBER, :load FILE, :add N, :stop MEMBER, :help and :quit, not %q", input)
	}
	return nil
}

// run shows each chosen member's answer, and fails if any member did.
func (c *console) run(ctx context.Context, chunk string) (failure error) {
	if err := checkSyntax(chunk); err != nil {
		return err
	}
	targets, err := c.targets(ctx)
	if err != nil {
		return err
	}
	answers := make([]*rpc.Future[lua.Result], len(targets))
	for i, m := range targets {
		answers[i] = lua.NewInterpreterFuture(c.node.Peer(m.addr)).Run(ctx, chunk)
	}
	for i, m := range targets {
		// Each call ends with ctx, and the answers that came before that are still shown.
		result, err := answers[i].Await(context.WithoutCancel(ctx))
		switch {
		case err == nil:
			printLabelled(c.out, m.label(), result.Output+strings.Join(result.Values, ", "))
		case ctx.Err() != nil:
			failure = context.Cause(ctx)
		default:
			printLabelled(c.errors, m.label(), "error: "+err.Error())
			failure = exitError{code: exitFailed}
		}
	}
	return failure
}

// printLabelled writes each line of text behind label.
func printLabelled(to io.Writer, label, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintf(to, "%s | %s\n", label, strings.TrimSuffix(line, "\n"))
	}
}
