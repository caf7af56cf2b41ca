package rpcgen_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/manual"
)

const tutorial = "docs/tutorial.md"

func pages(t *testing.T) []string {
	names, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range names {
		names[i] = filepath.ToSlash(name)
	}
	return append(names, "README.md", "CHANGELOG.md", "examples/setcounter/README.md")
}

func TestReadmeOpening(t *testing.T) {
	t.Parallel()
	blocks := manual.Blocks(t, "README.md")
	first := slices.IndexFunc(blocks, func(b manual.Block) bool { return b.Language == "sh" })
	demo, tests, _ := strings.Cut(strings.TrimSpace(blocks[first].Text), "\n")
	if output := (&manual.Terminal{T: t}).Run(demo); !strings.Contains(output, "get colour: green") {
		t.Errorf("%s printed:\n%s", demo, output)
	}
	if !strings.Contains(manual.Read(t, ".ci/run"), " "+tests+"\n") {
		t.Errorf(".ci/run does not run %q", tests)
	}
}

func TestReadmeSteps(t *testing.T) {
	t.Parallel()
	term := manual.NewTerminal(t, t.TempDir(), ".")
	term.FollowReadme("README.md")
	for _, name := range regexp.MustCompile(`\w+\.rpc\.\w+`).FindAllString(manual.Read(t, "README.md"), -1) {
		manual.Read(t, filepath.Join(term.Dir, name))
	}
	term.Run("go vet")
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	term := manual.NewTerminal(t, t.TempDir(), ".")
	term.Follow(manual.Blocks(t, tutorial))
	term.Run("go vet ./...")
}

func TestLinks(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]+))?\)`)
	for _, page := range pages(t) {
		text := manual.Read(t, page)
		for _, block := range manual.Blocks(t, page) {
			text = strings.Replace(text, block.Text, "", 1)
		}
		text = regexp.MustCompile("`[^`\n]*`").ReplaceAllString(text, "")
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: broken link: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(manual.Read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
		if path.Dir(page) == "docs" && !strings.Contains(manual.Read(t, "README.md"), "]("+page+") |") {
			t.Errorf("%s is missing from the README's table of pages", page)
		}
	}
}

func anchors(text string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

// publicPackages returns the folders of the libraries that other modules can import.
func publicPackages(t *testing.T) []string {
	var folders []string
	for line := range strings.Lines((&manual.Terminal{T: t}).Run("go list -e -f {{.Name}},{{.GoFiles|len}},{{.ImportPath}} ./...")) {
		fields := strings.Split(strings.TrimSpace(line), ",")
		if fields[0] != "main" && fields[1] != "0" && !strings.Contains(fields[2]+"/", "/internal/") {
			folders = append(folders, strings.TrimPrefix(fields[2], manual.Module+"/"))
		}
	}
	return folders
}

func TestPublicPackagesAreDocumented(t *testing.T) {
	for _, folder := range publicPackages(t) {
		names, err := filepath.Glob(folder + "/*.go")
		if err != nil {
			t.Fatal(err)
		}
		var comment, exports, example bool
		for _, name := range names {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			if strings.HasSuffix(name, "_test.go") {
				// An example runs if it has an output, or if a test calls it to lend it a *testing.T.
				example = example || slices.ContainsFunc(doc.Examples(file), func(e *doc.Example) bool {
					return e.Output != "" || strings.Contains(manual.Read(t, name), "\tExample"+e.Name+"()\n")
				})
			} else {
				exports = ast.FileExports(file) || exports
				comment = comment || strings.HasPrefix(file.Doc.Text(), "Package "+file.Name.Name+" ")
			}
		}
		if !comment {
			t.Errorf("%s has no package comment", folder)
		}
		// The example programs themselves show how their helper packages are used.
		helper := strings.HasPrefix(folder, "examples/local") || folder == "examples/setcounter/pubsubmodel"
		if exports && !example && !helper {
			t.Errorf("%s has no Example that go test runs", folder)
		}
	}
}
