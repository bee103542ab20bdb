// Package observe tests what operators see of a cluster: its metrics, its JSON API, its dashboard,
// and the alerts and graphs in deploy/ that are built on them.
package observe
