// Package child runs the present program again in a role, and talks to it in lines of text.
package child

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"
)

func variable(role string) string { return "RPCGEN_ROLE_" + role }

// Main returns at once, unless this process was started in the role. It then
// exits when run returns or the parent has gone. Run answers on standard output.
func Main[Config any](role string, run func(config Config, commands <-chan string) error) {
	encoded, ours := os.LookupEnv(variable(role))
	if !ours {
		return
	}
	commands := make(chan string, 16)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			commands <- lines.Text()
		}
		os.Exit(1)
	}()
	var config Config
	err := json.Unmarshal([]byte(encoded), &config)
	if err == nil {
		err = run(config, commands)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", role, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A Child is a process that runs [Main].
type Child struct {
	cmd      *exec.Cmd
	commands io.Writer
	answers  chan string
}

// Start returns a new child and its first line. Wrapper, which may be nil, is a
// command that replaces itself with the program, such as "ip netns exec NAME".
func Start(wrapper []string, role string, config any) (_ *Child, first string, _ error) {
	program, err := os.Executable()
	if err != nil {
		return nil, "", err
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, "", err
	}
	args := append(slices.Clone(wrapper), program)
	c := &Child{cmd: exec.Command(args[0], args[1:]...), answers: make(chan string, 16)}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), variable(role)+"="+string(encoded)), os.Stderr
	if c.commands, err = c.cmd.StdinPipe(); err != nil {
		return nil, "", err
	}
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, "", err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, "", err
	}
	go func() {
		defer close(c.answers)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			c.answers <- lines.Text()
		}
	}()
	if first, err = c.Answer(); err != nil {
		c.Kill()
		return nil, "", err
	}
	return c, first, nil
}

const answerTimeout = time.Minute

// Answer waits for the child's next line.
func (c *Child) Answer() (string, error) {
	select {
	case line, more := <-c.answers:
		if !more {
			return "", fmt.Errorf("process %d has ended", c.cmd.Process.Pid)
		}
		return line, nil
	case <-time.After(answerTimeout):
		return "", fmt.Errorf("process %d did not answer within %v", c.cmd.Process.Pid, answerTimeout)
	}
}

// Ask sends a line, and waits for the answer.
func (c *Child) Ask(command string) (string, error) {
	if _, err := fmt.Fprintln(c.commands, command); err != nil {
		return "", err
	}
	return c.Answer()
}

// Signal sends the child a signal.
func (c *Child) Signal(s os.Signal) error { return c.cmd.Process.Signal(s) }

// Crash is [Child.Kill] for a child that should still be running.
func (c *Child) Crash() error {
	if c.Kill(); c.cmd.ProcessState.Exited() {
		return fmt.Errorf("process %d had ended by itself: %v", c.cmd.Process.Pid, c.cmd.ProcessState)
	}
	return nil
}

// Kill ends the child at once, unless it has ended already, and waits for that.
func (c *Child) Kill() { _, _ = c.cmd.Process.Kill(), c.cmd.Wait() }
