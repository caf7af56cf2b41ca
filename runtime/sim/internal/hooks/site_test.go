package hooks

import "testing"

func TestOnlyDownloadedAndVendoredFilesAreDependencies(t *testing.T) {
	for file, want := range map[string]bool{
		"/go/pkg/mod/golang.org/x/sync@v0.25.0/errgroup/errgroup.go": true,
		"golang.org/x/sync@v0.25.0/errgroup/errgroup.go":             true,
		"/src/shop/vendor/golang.org/x/sync/errgroup/errgroup.go":    true,
		"/src/shop/vendor/orders.go":                                 false,
		"/src/vendor/shop/orders.go":                                 false,
		"/home/me@vm/shop/orders.go":                                 false,
	} {
		if got := dependencyPath.MatchString(file); got != want {
			t.Errorf("%s: got %v", file, got)
		}
	}
}
