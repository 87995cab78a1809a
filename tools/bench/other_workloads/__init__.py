"""A second suite, from other fields than the first, with other types, layouts and sizes."""

from . import networks, physics, statistics

WORKLOADS = {
    build.__name__: build
    for build in (
        networks.llama_bf16,
        networks.unet_channels_first,
        networks.wavenet_train,
        physics.spectral_flow,
        physics.quantum_circuit,
        physics.lattice_boltzmann,
        physics.molecular_dynamics,
        statistics.option_pricing,
        statistics.kalman_filters,
        statistics.gaussian_mixture,
    )
}
