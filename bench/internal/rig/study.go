package rig

import (
	"context"
	"fmt"
	"io"
	"os"
)

// A Study measures values, such as a size or a delay. Its job has only the secrets. A figure's Load is its unit.
type Study func(ctx context.Context, j Job, rounds int) ([]Figure, error)

// Run gives the study its secrets.
func (s Study) Run(ctx context.Context, rounds int) ([]Figure, error) {
	secrets, err := NewSecrets()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(secrets)
	return s(ctx, Job{Secrets: secrets}, rounds)
}

func printStudy(w io.Writer, figures []Figure, asJSON bool) {
	if asJSON {
		Check(WriteFigures(w, figures...))
		return
	}
	for _, f := range figures {
		values := f.Values(func(s Sample) float64 { return s.Value })
		fmt.Fprintf(w, "%s: %.1f %s, the median of %.1f\n", f.Entry, Median(values), f.Load, values)
	}
}
