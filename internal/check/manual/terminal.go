package manual

import (
	"bufio"
	"bytes"
	"fmt"
	"go/format"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A Terminal does what a reader types. It uses no shell, so that it works on every system.
type Terminal struct {
	T   *testing.T
	Dir string
	Env []string

	checkout string            // replaces this module in those that the reader makes, if set
	ports    map[string]string // from a page's address, which may be taken, to its server's real one
}

// NewTerminal returns a terminal in dir, whose modules take rpcgen from the
// checkout, and everything else from the module cache.
func NewTerminal(t *testing.T, dir, checkout string) *Terminal {
	term := &Terminal{T: t, Dir: dir, Env: []string{"GOPROXY=" + CacheProxy(t, checkout), "GONOPROXY=none"}}
	var err error
	term.checkout, err = filepath.Abs(checkout)
	term.Check(err)
	return term
}

// CacheProxy returns the module cache as a proxy for the checkout's dependencies.
func CacheProxy(t *testing.T, checkout string) string {
	term := &Terminal{T: t, Dir: checkout}
	// This loads what `go mod tidy` does, and so completes a cache that is new.
	term.Run("go mod why -m golang.org/x/mod")
	// A reader's module needs fewer libraries than the checkout, and so may select older versions of some.
	checkout, err := filepath.Abs(checkout)
	term.Check(err)
	reader := &Terminal{T: t, Dir: t.TempDir()}
	reader.Write("go.mod", fmt.Sprintf("module reader\ngo 1.26.0\ntool %[1]s/cmd/rpcgen\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", Module, checkout))
	reader.Run("go mod tidy")
	return FileURL(filepath.Join(strings.TrimSpace(term.Run("go env GOMODCACHE")), "cache", "download"))
}

// FileURL returns the URL of an absolute path.
func FileURL(name string) string {
	return (&url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(name))}).String()
}

// Check ends the test if there is an error.
func (term *Terminal) Check(err error) {
	term.T.Helper()
	if err != nil {
		term.T.Fatal(err)
	}
}

// Write makes a file, and its folder.
func (term *Terminal) Write(name, text string) {
	name = filepath.Join(term.Dir, name)
	term.Check(os.MkdirAll(filepath.Dir(name), 0o777))
	term.Check(os.WriteFile(name, []byte(text), 0o666))
}

// FollowReadme follows the section of the README that starts in an empty folder.
func (term *Terminal) FollowReadme(readme string) {
	term.Follow(slices.DeleteFunc(Blocks(term.T, readme), func(b Block) bool { return b.Section != "In your own module" }))
	if len(term.ports) == 0 {
		term.T.Fatal("the README started no server")
	}
}

// Follow saves each go block as the file that introduces it, types the lines of
// sh blocks, and requires that the commands of console blocks print what is shown.
func (term *Terminal) Follow(blocks []Block) {
	for _, block := range blocks {
		switch {
		case block.Language == "go" && block.File != "":
			if formatted, err := format.Source([]byte(block.Text)); err != nil || string(formatted) != block.Text {
				term.T.Errorf("%s is not as gofmt writes it (%v)", block.File, err)
			}
			term.Write(block.File, block.Text)
		case block.Language == "sh":
			for line := range strings.Lines(block.Text) {
				term.Type(line)
			}
		case block.Language == "console" && strings.HasPrefix(block.Text, "$ "):
			for _, exchange := range regexp.MustCompile(`(?m)^\$ `).Split(block.Text, -1)[1:] {
				line, want, _ := strings.Cut(exchange, "\n")
				if got := term.Type(line); got != want {
					term.T.Fatalf("%s printed:\n%s\nwant:\n%s", line, got, want)
				}
			}
		default:
			term.T.Fatalf("cannot follow the %s block on line %d", block.Language, block.Line)
		}
	}
}

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// Type carries out a line, and returns its output. A command that ends in
// "serve ADDRESS" runs until the test ends, and Type returns its first line.
func (term *Terminal) Type(line string) string {
	line, _, _ = strings.Cut(line, " #")
	words := strings.Fields(line)
	switch last := len(words) - 1; {
	case words[0] == "mkdir":
		term.Check(os.Mkdir(filepath.Join(term.Dir, words[1]), 0o777))
	case words[0] == "cd":
		term.Dir = filepath.Join(term.Dir, words[1])
	case strings.HasPrefix(line, "go mod init ") && term.checkout != "":
		term.Run(line)
		term.output(term.command("go", "mod", "edit", "-replace", Module+"="+term.checkout))
	case last > 1 && words[last-1] == "serve":
		return term.serve(words[:last], words[last])
	default:
		var there, back []string
		for shown, actual := range term.ports {
			there, back = append(there, shown, actual), append(back, actual, shown)
		}
		return strings.NewReplacer(back...).Replace(term.Run(strings.NewReplacer(there...).Replace(line)))
	}
	return ""
}

func (term *Terminal) serve(words []string, addr string) string {
	if words[0] == "go" && words[1] == "run" {
		// Killing `go run` would leave its program running.
		program := filepath.Join(term.T.TempDir(), "server.exe")
		term.output(term.command("go", "build", "-o", program, words[2]))
		words = append([]string{program}, words[3:]...)
	}
	cmd := term.command(slices.Concat(words, []string{"127.0.0.1:0"})...)
	cmd.Stderr = term.T.Output()
	output, err := cmd.StdoutPipe()
	term.Check(err)
	term.Check(cmd.Start())
	term.T.Cleanup(func() { _ = cmd.Wait() })
	first, err := bufio.NewReader(output).ReadString('\n')
	term.Check(err)
	if term.ports == nil {
		term.ports = map[string]string{}
	}
	term.ports[addr] = loopback.FindString(first)
	return loopback.ReplaceAllString(first, addr)
}

// Run runs a program, which must succeed, and returns its standard output.
func (term *Terminal) Run(line string, env ...string) string {
	term.T.Helper()
	cmd := term.command(strings.Fields(line)...)
	cmd.Env = append(cmd.Env, env...)
	return term.output(cmd)
}

func (term *Terminal) command(words ...string) *exec.Cmd {
	cmd := exec.CommandContext(term.T.Context(), words[0], words[1:]...)
	cmd.Dir = term.Dir
	cmd.Env = slices.Concat(cmd.Environ(), []string{"GOWORK=off", "GONOSUMDB=*"}, term.Env)
	return cmd
}

func (term *Terminal) output(cmd *exec.Cmd) string {
	term.T.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		term.T.Fatalf("%s: %v\n%s%s", strings.Join(cmd.Args, " "), err, output, &stderr)
	}
	return string(output)
}
