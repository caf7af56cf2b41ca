// Command startup times `rpcgen version`, from the start of its process to the end.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const startsInARound = 10

func main() {
	rounds := flag.Int("rounds", 5, "runs to take the median of")
	asJSON := rig.JSONFlag()
	flag.Parse()

	build := exec.Command("go", "tool", "-n", "rpcgen")
	build.Stderr = os.Stderr
	// The first run puts the program in the build cache, and the second names it there.
	rig.Check(exec.Command("go", "tool", "rpcgen", "version").Run())
	program := strings.TrimSpace(string(rig.Must(build.Output())))

	figure := rig.Figure{Load: "version", Entry: "rpcgen"}
	for range *rounds {
		var cpu time.Duration
		start := time.Now()
		for range startsInARound {
			cmd := exec.Command(program, "version")
			rig.Check(cmd.Run())
			cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		figure.Samples = append(figure.Samples, rig.Sample{Rate: startsInARound / time.Since(start).Seconds(), CPU: cpu / startsInARound})
	}
	if *asJSON {
		rig.Check(rig.WriteFigures(os.Stdout, figure))
	} else {
		fmt.Printf("rpcgen version: %.1f ms\n", 1e3/figure.Rate())
	}
}
