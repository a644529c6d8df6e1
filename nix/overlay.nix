# An overlay that gives packages their locked series. docs/nix.md describes the options.
{
  lock,
  packages ? { },
  pythonPackages ? { },
}:
final: prev:
let
  inherit (import ./lib.nix) patchesFor;

  patch =
    attribute: options: package:
    let
      takes = package.override.__functionArgs or { };
      configured = final.config.cudaSupport or false;
      # A package that takes the toolkit but has no switch, such as pycuda, always builds with CUDA.
      always = !(takes ? cudaSupport) && (takes ? cudaPackages || takes ? cudatoolkit);
      cudaSupport = options.cudaSupport or package.cudaSupport or (always || configured);
      cuda = options.cudaPackages or package.cudaPackages or final.cudaPackages;
      withCuda = version: if cudaSupport then version else null;
    in
    package.overrideAttrs (old: {
      patches =
        (if options.replace or false || old.patches or null == null then [ ] else old.patches)
        ++ patchesFor {
          inherit lock;
          inherit (final) fetchurl replaceVars;
          package = options.package or attribute;
          version = options.version or old.version;
          parameters = options.parameters or { };
          axes = {
            cuda = withCuda (cuda.cudaMajorMinorPatchVersion or cuda.cudaMajorMinorVersion);
            cudnn = withCuda cuda.cudnn.version;
            cudnn-frontend = withCuda cuda.cudnn-frontend.version;
          }
          // options.axes or { };
        };
    });

  # Options may be a function of the final package set, for parameters that name packages.
  patchAll =
    set:
    builtins.mapAttrs (
      attribute: options:
      patch attribute (if builtins.isFunction options then options final else options) set.${attribute}
    );
in
patchAll prev packages
// {
  pythonPackagesExtensions = prev.pythonPackagesExtensions ++ [
    (_: pythonPrev: patchAll pythonPrev pythonPackages)
  ];
}
