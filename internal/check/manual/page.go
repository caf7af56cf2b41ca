// Package manual lets tests read the README and the manual's pages, and follow their steps.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Module is the path of this module.
const Module = "github.com/rpcgen/rpcgen"

// A Block is a fenced block of a page.
type Block struct {
	Language, Text string
	Line           int    // the page's line on which Text starts
	Section        string // the last heading before the block
	File           string // the file's name, if the block follows "`name`:"
}

var (
	opening  = regexp.MustCompile("^([ \t>]*)(```+|~~~+)(.*)$")
	fileName = regexp.MustCompile("`([\\w./]+)`:$")
	indented = regexp.MustCompile(`^( {4}|\t)`)
)

// Read returns a file's text, with LF for line endings.
func Read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// Blocks returns a page's blocks. It fails the test for code that is not in a fence.
func Blocks(t testing.TB, page string) (blocks []Block) {
	t.Helper()
	lines := strings.Split(Read(t, page), "\n")
	var section, prose string
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		fence := opening.FindStringSubmatch(line)
		switch {
		case fence != nil:
			block := Block{Language: strings.TrimSpace(fence[3]), Line: i + 2, Section: section}
			if name := fileName.FindStringSubmatch(prose); name != nil {
				block.File = name[1]
			}
			for i++; i < len(lines) && strings.TrimRight(lines[i], " ") != fence[1]+fence[2]; i++ {
				block.Text += strings.TrimPrefix(lines[i], fence[1]) + "\n"
			}
			if i == len(lines) {
				t.Errorf("%s:%d: the block does not end", page, block.Line-1)
			}
			blocks, prose = append(blocks, block), ""
		case strings.HasPrefix(line, "#"):
			section, prose = strings.TrimLeft(line, "# "), ""
		case strings.Contains(line, "<pre"), i > 0 && lines[i-1] == "" && indented.MatchString(line):
			t.Errorf("%s:%d: put code in a fence that names its language", page, i+1)
		case line != "":
			prose = line
		}
	}
	return blocks
}
