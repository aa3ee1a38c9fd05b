--  Raises through finalizers, out of a signal handler, and in a task.
with Ada.Exceptions; use Ada.Exceptions;
with Ada.Finalization;
with Ada.Text_IO; use Ada.Text_IO;
with System.Storage_Elements;

procedure Raises is
   type Noisy is new Ada.Finalization.Limited_Controlled with null record;
   overriding procedure Finalize (Object : in out Noisy) is
   begin
      Put_Line ("finalized");
   end Finalize;

   procedure Descend (Depth : Natural) is
      Guard : Noisy;
   begin
      Descend (Depth - 1);
   end Descend;

   procedure Fault is
      Wild : Integer
        with Import, Volatile, Address => System.Storage_Elements.To_Address (8);
   begin
      Wild := 1;
   end Fault;
begin
   begin
      Descend (3);
   exception
      when Error : Constraint_Error => Put_Line ("caught " & Exception_Name (Error));
   end;

   for Round in 1 .. 2 loop
      begin
         Fault;
      exception
         when Error : others => Put_Line ("fault gave " & Exception_Name (Error));
      end;
   end loop;

   declare
      task Worker;
      task body Worker is
      begin
         raise Program_Error;
      exception
         when Error : others => Put_Line ("task caught " & Exception_Name (Error));
      end Worker;
   begin
      null;
   end;

   Descend (1);
end Raises;
