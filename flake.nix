{
  description = "Keeps a packager's patches current across upstream, CUDA and cuDNN releases";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { nixpkgs, ... }:
    let
      eachSystem =
        file:
        nixpkgs.lib.genAttrs [ "aarch64-linux" "x86_64-linux" ] (system: {
          default = nixpkgs.legacyPackages.${system}.callPackage file { };
        });
    in
    {
      lib = import ./nix/lib.nix // {
        overlayFor = import ./nix/overlay.nix;
      };
      overlays.default = final: _: { patchhub = final.callPackage ./nix/package.nix { }; };
      packages = eachSystem ./nix/package.nix;
      devShells = eachSystem ./nix/shell.nix;
      nixosModules.default = import ./nix/module.nix;
    };
}
