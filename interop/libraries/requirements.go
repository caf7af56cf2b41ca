//go:build requirements

package libraries

// These keep in go.mod what testdata imports.
import (
	_ "github.com/google/go-github/v75/github"
	_ "github.com/stripe/stripe-go/v82"
	_ "golang.org/x/oauth2"
	_ "k8s.io/api/apps/v1"
	_ "k8s.io/apimachinery/pkg/api/resource"
)
