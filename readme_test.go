package rpcgen_test

import (
	"bufio"
	"bytes"
	"go/format"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/rpcgen/rpcgen"
	// The tutorial's port may be taken, so the test swaps it for a free one.
	tutorialAddr = "127.0.0.1:7000"
)

// codeBlock matches a block's language and text, and the file name that introduces it, if any.
var codeBlock = regexp.MustCompile("(?s)(?:`([\\w.]+)`:\n\n)?```(\\w+)\n(.*?)```")

func readText(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestReadmeOpening(t *testing.T) {
	commands := codeBlock.FindStringSubmatch(readText(t, "README.md"))[3]
	demo, tests, _ := strings.Cut(strings.TrimSpace(commands), "\n")
	if output := (&terminal{t: t}).run(demo); !strings.Contains(output, "get colour: green") {
		t.Errorf("%s printed:\n%s", demo, output)
	}
	if !strings.Contains(readText(t, ".ci/run"), " "+tests+"\n") {
		t.Errorf(".ci/run does not run %q", tests)
	}
}

func TestReadmeTutorial(t *testing.T) {
	_, section, _ := strings.Cut(readText(t, "README.md"), "\n## In your own module\n")
	section, _, _ = strings.Cut(section, "\n## ")

	term := &terminal{t: t, dir: t.TempDir()}
	serverAddr, called := "", false
	for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
		file, language, text := block[1], block[2], block[3]
		switch language {
		case "go":
			if formatted, err := format.Source([]byte(text)); err != nil || string(formatted) != text {
				t.Errorf("%s is not as gofmt writes it (%v)", file, err)
			}
			term.check(os.WriteFile(filepath.Join(term.dir, file), []byte(text), 0o666))
		case "sh":
			for line := range strings.Lines(text) {
				term.follow(strings.TrimSpace(line))
			}
		case "console":
			line, want, _ := strings.Cut(strings.TrimPrefix(text, "$ "), "\n")
			var got string
			if serverAddr == "" {
				got = term.start(strings.ReplaceAll(line, tutorialAddr, "127.0.0.1:0"))
				serverAddr = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(got)
			} else {
				got, called = term.run(strings.ReplaceAll(line, tutorialAddr, serverAddr)), true
			}
			if want = strings.ReplaceAll(want, tutorialAddr, serverAddr); got != want {
				t.Fatalf("%s printed:\n%s\nwant:\n%s", line, got, want)
			}
		default:
			t.Fatalf("cannot follow a %s block", language)
		}
	}
	if !called {
		t.Fatal("the tutorial never called its server")
	}
	for _, name := range regexp.MustCompile(`\w+\.rpc\.\w+`).FindAllString(section, -1) {
		readText(t, filepath.Join(term.dir, name))
	}
	term.run("go vet")
}

func TestReadmeLinks(t *testing.T) {
	linked := map[string]bool{}
	for _, link := range regexp.MustCompile(`\]\(([^):#]+)[#)]`).FindAllStringSubmatch(readText(t, "README.md"), -1) {
		linked[link[1]] = true
		if _, err := os.Stat(link[1]); err != nil {
			t.Errorf("broken link: %v", err)
		}
	}
	pages, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		if !linked[filepath.ToSlash(page)] {
			t.Errorf("%s is missing from the README's table of pages", page)
		}
	}
}

// A terminal runs the README's commands without a shell, so that they work on every system.
type terminal struct {
	t   *testing.T
	dir string
}

func (term *terminal) check(err error) {
	term.t.Helper()
	if err != nil {
		term.t.Fatal(err)
	}
}

// follow does what the reader types, but takes rpcgen from this checkout.
func (term *terminal) follow(line string) {
	checkout := &terminal{t: term.t}
	switch name, argument, _ := strings.Cut(line, " "); {
	case name == "mkdir":
		term.check(os.Mkdir(filepath.Join(term.dir, argument), 0o777))
	case name == "cd":
		term.dir = filepath.Join(term.dir, argument)
	case strings.HasPrefix(line, "go mod init "):
		term.run(line)
		root, err := os.Getwd()
		term.check(err)
		edit := term.command("go mod edit -replace")
		edit.Args = append(edit.Args, modulePath+"="+root)
		term.check(edit.Run())
	case strings.HasPrefix(line, "go get "):
		// With the module cache for a proxy, nobody is asked for a published version.
		checkout.run("go mod download")
		cache := filepath.ToSlash(strings.TrimSpace(checkout.run("go env GOMODCACHE")))
		proxy := url.URL{Scheme: "file", Path: path.Join("/", cache, "cache/download")}
		term.run(line, "GOPROXY="+proxy.String())
	default:
		term.run(line)
	}
}

func (term *terminal) command(line string, env ...string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.CommandContext(term.t.Context(), words[0], words[1:]...)
	cmd.Dir = term.dir
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off", "GONOSUMDB=*"), env...)
	return cmd
}

func (term *terminal) run(line string, env ...string) string {
	term.t.Helper()
	var stderr bytes.Buffer
	cmd := term.command(line, env...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		term.t.Fatalf("%s: %v\n%s%s", line, err, output, &stderr)
	}
	return string(output)
}

// start leaves a command running until the test ends, and returns its first line.
func (term *terminal) start(line string) string {
	cmd := term.command(line)
	cmd.Stderr = term.t.Output()
	output, err := cmd.StdoutPipe()
	term.check(err)
	term.check(cmd.Start())
	term.t.Cleanup(func() { _ = cmd.Wait() })
	first, err := bufio.NewReader(output).ReadString('\n')
	term.check(err)
	return first
}
