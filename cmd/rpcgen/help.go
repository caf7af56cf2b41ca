package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// helpCommand differs from cobra's in that a command which does not exist is wrong usage.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [command]",
		Short:   "Explain a command, with examples",
		Example: examples("go tool rpcgen help check"),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			for _, command := range cmd.Root().Commands() {
				if len(args) == 0 && command.IsAvailableCommand() {
					names = append(names, cobra.CompletionWithDesc(command.Name(), command.Short))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil || len(rest) > 0 {
				return usageErrorf(cmd.Root(), "there is no command %q", strings.Join(args, " "))
			}
			topic.InitDefaultHelpFlag()
			topic.InitDefaultVersionFlag()
			return topic.Help()
		},
	}
}

func completionCommand() *cobra.Command {
	const shells = "bash, zsh, fish or powershell"
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a script that completes commands and flags",
		Long: `Completion prints a script for ` + shells + `.

A shell completes by a line's first word, so the script also defines rpcgen as a
function that runs "go tool rpcgen". Type rpcgen and press Tab: in each module
you get the commands and flags of that module's version.

Save the script, and load it from the shell's start-up file. Bash needs its
bash-completion package, and zsh needs compinit first.`,
		Example: examples(
			"go tool rpcgen completion bash > ~/.rpcgen.bash  # in ~/.bashrc: source ~/.rpcgen.bash",
			"go tool rpcgen completion zsh > ~/.rpcgen.zsh    # in ~/.zshrc: source ~/.rpcgen.zsh",
			"go tool rpcgen completion fish > ~/.config/fish/conf.d/rpcgen.fish",
			"go tool rpcgen completion powershell >> $PROFILE",
		),
		Args:      exactArgs(1, "the name of a shell: "+shells),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			const function = `function rpcgen { go tool rpcgen "$@"; }`
			root := cmd.Root()
			switch args[0] {
			case "bash":
				fmt.Println(function)
				return root.GenBashCompletionV2(os.Stdout, true)
			case "zsh":
				fmt.Println(function)
				return root.GenZshCompletion(os.Stdout)
			case "fish":
				fmt.Println("function rpcgen; go tool rpcgen $argv; end")
				return root.GenFishCompletion(os.Stdout, true)
			case "powershell":
				fmt.Println("function rpcgen { go tool rpcgen @args }")
				return root.GenPowerShellCompletionWithDesc(os.Stdout)
			}
			return usageErrorf(cmd, "there is no completion for %q: choose %s", args[0], shells)
		},
	}
}
