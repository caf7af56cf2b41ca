package browser_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"
)

const patience = time.Minute

// A tab is a page in a Chromium of its own, driven by the DevTools protocol over two pipes.
type tab struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

type params map[string]any

func open(t *testing.T, url string) *tab {
	t.Helper()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--remote-debugging-pipe", "--window-size=1300,700",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	check(t, err)
	replies, theirReplies, err := os.Pipe()
	check(t, err)
	browser := exec.Command(cmp.Or(os.Getenv("CHROMIUM"), "chromium"), flags...)
	browser.ExtraFiles = []*os.File{theirCommands, theirReplies}
	// With a pipe here, Wait also waits for the browser's children, which write to its folder.
	var log strings.Builder
	browser.Stderr, browser.WaitDelay = &log, patience
	if err := browser.Start(); err != nil {
		t.Fatalf("this test needs chromium on the PATH, or in $CHROMIUM: %v", err)
	}
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which makes it quit
		replies.Close()
		if err := browser.Wait(); err != nil && t.Failed() {
			t.Logf("chromium: %v\n%s", err, &log)
		}
	})

	b := &tab{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := ask[struct{ TargetID string }](b, "Target.createTarget", params{"url": url})
	b.session = ask[struct{ SessionID string }](b, "Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}).SessionID
	b.await(`location.protocol == "http:" && document.readyState == "complete"`)
	return b
}

func try[Result any](b *tab, method string, p params) (result Result, err error) {
	b.t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params"`
	}{b.lastID, b.session, method, p})
	check(b.t, err)
	_, err = b.commands.Write(append(command, 0))
	check(b.t, err)
	for {
		message, err := b.replies.ReadBytes(0)
		check(b.t, err)
		var reply struct {
			ID     int
			Result json.RawMessage
			Error  struct{ Message string }
		}
		check(b.t, json.Unmarshal(message[:len(message)-1], &reply))
		switch {
		case reply.ID != b.lastID: // an event
		case reply.Result == nil:
			return result, fmt.Errorf("%s: %s", method, reply.Error.Message)
		default:
			return result, json.Unmarshal(reply.Result, &result)
		}
	}
}

func ask[Result any](b *tab, method string, p params) Result {
	b.t.Helper()
	result, err := try[Result](b, method, p)
	check(b.t, err)
	return result
}

type evaluation struct {
	Result struct{ Value, Description string }
}

// eval returns the expression's value as a string, or else what went wrong.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	e, err := try[evaluation](b, "Runtime.evaluate", params{"expression": "String(" + expression + ")"})
	if err != nil {
		return err.Error() // as it is while a page loads
	}
	return e.Result.Value + e.Result.Description
}

// await polls, because a browser cannot run in virtual time.
func (b *tab) await(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.eval(condition) != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s is %s, on the page\n%s", condition, b.eval(condition), b.eval("document.body.innerText"))
		}
	}
}

// awaitText waits until the element's text, with single spaces, matches the pattern.
func (b *tab) awaitText(selector, pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`new RegExp(%q).test(document.querySelector(%q).innerText.replace(/\s+/g, " "))`, pattern, selector))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	if got := b.eval(fmt.Sprintf("document.querySelector(%q).click()", selector)); got != "undefined" {
		b.t.Fatalf("a click on %s gave %s", selector, got)
	}
}

func (b *tab) document() *html.Node {
	b.t.Helper()
	document, err := html.Parse(strings.NewReader(b.eval("document.documentElement.outerHTML")))
	check(b.t, err)
	return document
}

func (b *tab) photograph(file string) {
	b.t.Helper()
	picture := ask[struct{ Data []byte }](b, "Page.captureScreenshot", params{"captureBeyondViewport": true})
	check(b.t, os.WriteFile(file, picture.Data, 0o600))
}
