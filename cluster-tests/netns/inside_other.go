//go:build !linux

package netns

import "errors"

func inside(string, func() error) error { return errors.ErrUnsupported }
