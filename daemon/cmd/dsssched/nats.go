package main

import "github.com/spf13/cobra"

type clusterFlags struct{}

func (f *clusterFlags) add(*cobra.Command) {}

func (f *clusterFlags) prepare(*daemon) error { return nil }
