# SPDX-License-Identifier: BSD-3-Clause
# ./dev package: the Debian package. Sourced by ./dev.
# shellcheck shell=bash

# dpkg-buildpackage writes into the source and beside it, so it gets a copy.
command_package() {
	local folder=build/package
	install_missing "${package_packages[@]:?}"
	say "building in $folder"
	rm -rf "$folder"
	mkdir -p "$folder/crag"
	tar -c --exclude='./build*' --exclude=./.git . | tar -x -C "$folder/crag"
	quietly env -C "$folder/crag" DEB_BUILD_OPTIONS="terse ${DEB_BUILD_OPTIONS-}" \
		dpkg-buildpackage --build=binary --no-sign
	rm -rf "$folder/crag"
	ls "$folder"/crag_*.deb
}
