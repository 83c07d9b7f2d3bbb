# The front door. Each target installs the Debian packages that it lacks, and leaves the building to CMake and Ninja.
#
#   make          builds build/bin/graphmill and build/lib/libgraphmill.so
#   make demo     runs a loop across three processes
#   make train    trains a convolutional net on Fashion-MNIST, across three processes
#   make test     builds everything, with warnings as errors, and runs the tests
#   make soak     runs a million steps, and then ten minutes of kills and freezes
#   make asan     runs the tests under AddressSanitizer and UBSan
#   make tsan     runs the tests of threads under ThreadSanitizer
#   make fuzz     fuzzes each parser for ten minutes; FUZZ_SECONDS and FUZZ_TARGETS say otherwise
#   make bench    times the C++ library, and steps beside TensorFlow's server for docs/performance.md
#   make install  installs the command and the C++ library under PREFIX, by default /usr/local
#   make package  writes Debian packages and a relocatable archive to build/packages
#   make gpu-checks  packs the checks that need a GPU, for carrying to a machine that has one
#   make lint     runs the formatters' checks and the linters
#   make format   formats the C++ and the Python

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
CONFIGURE = cmake -S . -B build -G Ninja --log-level=WARNING
BUILD = cmake --build build --parallel $(JOBS)
FUZZ_SECONDS ?= 600

# Builds the targets $(2) with the sanitizer $(1), in a folder named for that.
define build_sanitized
@deploy/setup.sh build sanitizers
CC=clang CXX=clang++ cmake -S . -B build-$(1) -G Ninja --log-level=WARNING -DGRAPHMILL_SANITIZER=$(1)
cmake --build build-$(1) --parallel $(JOBS) --target $(2)
endef

.PHONY: all install package demo train bench soak test asan tsan fuzz gpu-checks lint format clean
.NOTPARALLEL:

all:
	@deploy/setup.sh build
	$(CONFIGURE)
	$(BUILD) --target graphmill graphmill_shared

install: all
	cmake --install build --prefix "$(PREFIX)"

package: all
	@deploy/setup.sh package
	cpack --config build/CPackConfig.cmake

demo: all
	$(BUILD) --target placement_example
	build/bin/placement_example

train: all
	@deploy/setup.sh datasets
	$(BUILD) --target fashion_mnist_example
	build/bin/fashion_mnist_example

bench: all
	@deploy/setup.sh acceptance
	$(BUILD) --target library_benchmark
	build/bin/library_benchmark
	benchmarks/run steps --publish

soak: all
	$(BUILD) --target soak
	build/bin/soak steps 1000000
	build/bin/soak faults 600

test:
	@deploy/setup.sh build
	$(CONFIGURE) -DGRAPHMILL_WERROR=ON
	$(BUILD)
	timeout --foreground --kill-after=10s 15m \
	  ctest --test-dir build --parallel $(JOBS) --progress --output-on-failure --no-tests=error

asan:
	$(call build_sanitized,address,all)
	tests/sanitize.sh ctest --test-dir build-address --parallel $(JOBS) --progress --output-on-failure --no-tests=error \
	  --exclude-regex 'FillItsMemory|SlowsItsSender|CertificatesThatCannotWork'

tsan:
	$(call build_sanitized,thread,threads_test)
	tests/sanitize.sh build-thread/bin/threads_test --gtest_brief=1

fuzz:
	$(call build_sanitized,address,fuzz)
	tests/fuzz/run.sh build-address $(FUZZ_SECONDS) $(FUZZ_TARGETS)

gpu-checks:
	@deploy/setup.sh build
	$(CONFIGURE)
	$(BUILD) --target graphmill_cuda kernels_test master_test gpu_test gpu_benchmark
	tests/gpu/pack.sh build

lint:
	@deploy/setup.sh build lint
	$(CONFIGURE)
	$(BUILD) --target graphmill_generated
	.ci/lint

format:
	@deploy/setup.sh lint
	.ci/lint --format

clean:
	rm -rf build build-address build-thread
