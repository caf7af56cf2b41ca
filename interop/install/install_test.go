package install

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
	"golang.org/x/tools/go/packages"

	"github.com/rpcgen/rpcgen/internal/check/manual"
)

const (
	checkout = "../.."
	readme   = checkout + "/README.md"
	release  = "v0.1.0"
)

var cross = flag.Bool("cross", false, "build for other systems too")

// These stand for all pairs of system and architecture. The other tests run on the first.
var targets = []string{"linux-amd64", "linux-arm64", "darwin-arm64", "windows-amd64"}

// With -trimpath, the build cache serves modules wherever they are unpacked, so each
// target's libraries compile once. The other settings make that compile cheaper.
var building = []string{
	"CGO_ENABLED=0", "GOGC=400",
	"GOFLAGS=-modcacherw -trimpath '-gcflags=all=-N -l -dwarf=false' '-ldflags=-s -w'",
}

func TestInstall(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Fatalf("this test needs git: %v", err)
	}
	source, cache := copyWorkingTree(t), manual.CacheProxy(t, checkout)
	// A module cache of their own keeps these made-up versions out of the real one.
	shared := append([]string{"GOMODCACHE=" + t.TempDir(), "GIT_ALLOW_PROTOCOL=file"}, building...)
	user := func(t *testing.T, env ...string) *manual.Terminal {
		return &manual.Terminal{T: t, Dir: t.TempDir(), Env: slices.Concat(shared, env)}
	}

	t.Run("git", func(t *testing.T) {
		commit := commitAll(t, source)
		term := user(t, "GOPROXY="+cache, "GONOPROXY="+manual.Module, "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url."+manual.FileURL(source)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+manual.Module)
		term.FollowReadme(readme)
		requireVersion(term, "-"+commit[:12])
	})

	t.Run("proxy", func(t *testing.T) {
		term := user(t, "GOPROXY="+publish(t, source)+","+cache, "GONOPROXY=none")
		term.FollowReadme(readme)
		requireVersion(term, release)
		for _, target := range targets {
			t.Run(target, func(t *testing.T) {
				system, arch, _ := strings.Cut(target, "-")
				if !*cross && (system != runtime.GOOS || arch != runtime.GOARCH) {
					t.Skip("each target compiles the whole standard library; -cross builds it")
				}
				crossBuild(&manual.Terminal{T: t, Dir: term.Dir, Env: term.Env}, system, arch)
			})
		}
	})
}

// Checking types from source takes a fraction of the time of compiling.
func TestInstallsOnOtherSystems(t *testing.T) {
	for _, target := range targets[1:] {
		system, arch, _ := strings.Cut(target, "-")
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax, Dir: checkout, Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch),
		}, "./...")
		if err != nil || len(loaded) == 0 {
			t.Fatalf("%s: %d packages: %v", target, len(loaded), err)
		}
		for p := range packages.Postorder(loaded) {
			for _, err := range p.Errors {
				t.Errorf("%s: %v", target, err)
			}
		}
	}
}

// copyWorkingTree returns a folder with what a commit of everything would hold.
func copyWorkingTree(t *testing.T) string {
	target := &manual.Terminal{T: t, Dir: t.TempDir()}
	names := (&manual.Terminal{T: t, Dir: checkout}).Run("git ls-files -z --cached --others --exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if !errors.Is(err, fs.ErrNotExist) {
			target.Check(err)
			target.Write(name, string(content))
		}
	}
	return target.Dir
}

// commitAll makes dir a repository without tags, and returns its commit.
func commitAll(t *testing.T, dir string) string {
	git := &manual.Terminal{T: t, Dir: dir, Env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}}
	git.Run("git init --quiet")
	git.Run("git add --all")
	git.Run("git -c user.name=test -c user.email=test@example.com commit --quiet --message=all")
	return git.Run("git rev-parse HEAD")
}

// publish returns the URL of a proxy that has source as a release.
func publish(t *testing.T, source string) string {
	proxy := &manual.Terminal{T: t, Dir: t.TempDir()}
	var archive bytes.Buffer
	proxy.Check(zip.CreateFromDir(&archive, module.Version{Path: manual.Module, Version: release}, source))
	const versions = manual.Module + "/@v/"
	proxy.Write(versions+"list", release+"\n")
	proxy.Write(versions+release+".info", `{"Version": "`+release+`"}`)
	proxy.Write(versions+release+".mod", manual.Read(t, filepath.Join(source, "go.mod")))
	proxy.Write(versions+release+".zip", archive.String())
	return manual.FileURL(proxy.Dir)
}

func requireVersion(term *manual.Terminal, suffix string) {
	if got := term.Run("go tool rpcgen version"); !strings.Contains(got, suffix+" go1.") {
		term.T.Errorf("the tool is %q, want a version that ends in %s", got, suffix)
	}
}

// crossBuild builds the README's program, and the tool on one architecture of each system.
func crossBuild(term *manual.Terminal, system, arch string) {
	out := system + "-" + arch
	wanted := []string{"."}
	if (arch == "arm64") == (system == "darwin") {
		wanted = append(wanted, manual.Module+"/cmd/rpcgen")
	}
	term.Run("go build -o "+out+"/ "+strings.Join(wanted, " "), "GOOS="+system, "GOARCH="+arch)
	programs, err := os.ReadDir(filepath.Join(term.Dir, out))
	if term.Check(err); len(programs) != len(wanted) {
		term.T.Fatalf("built %v, want %v", programs, wanted)
	}
	for _, program := range programs {
		info, err := buildinfo.ReadFile(filepath.Join(term.Dir, out, program.Name()))
		term.Check(err)
		for key, value := range map[string]string{"GOOS": system, "GOARCH": arch, "CGO_ENABLED": "0"} {
			if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
				term.T.Errorf("%s was not built with %s=%s", program.Name(), key, value)
			}
		}
	}
}
