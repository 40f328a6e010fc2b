//go:build !race

package jinja2

const padding = 1
