package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is the module's, which the Go toolchain takes from the tag or commit that was built.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}

func newVersionCommand() *cobra.Command {
	var p printer
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  tideline version -o json",
		Args:    exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			p.out = command.OutOrStdout()
			return p.result(map[string]string{"version": version(), "go": runtime.Version()}, func() error {
				return p.line("tideline %s, built with %s for %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			})
		},
	}
	p.addFlag(command)
	return command
}
